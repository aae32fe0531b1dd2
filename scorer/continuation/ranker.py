"""The linear ranker: a pair's score is w · standardize(|h_anchor − h_candidate|)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.answers import Answers
from caloarena.scorer.continuation.hits import Features, Floats, Indices, Mask
from caloarena.scorer.continuation.metrics import credit, triplet_weights
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import in_parallel, summing_kernel

C_CHOICES = (0.01, 0.1, 1.0, 10.0)
MOST_ITERATIONS = 200


class FitError(InputError):
    """A linear probe has no result: it had too few examples, or did not converge."""


@dataclass(frozen=True)
class Ranker:
    """`weights` apply to unscaled differences. Standardizing also shifts every score alike, which no ranking sees."""

    weights: Floats
    c: float
    validation: dict[float, float]  # triplet accuracy for each C that was tried

    def score(self, features: Features, pairs: Pairs) -> Floats:
        return score_pairs(features, pairs, self.weights)


def fit_ranker(
    features: Features, answers: Answers, fit: Indices, validation: Indices, *, choices: Sequence[float] = C_CHOICES
) -> Ranker:
    """Fit on the triplets of the `fit` events, and keep the C that is most accurate on the `validation` events.

    Events are given by position. A tie goes to the smaller C, and a single choice needs no validation events.
    """
    refuse_overlap(fit=fit, validation=validation)
    positive, negative, weights = _examples(features, answers, fit)
    if len(weights) < 2:
        raise FitError("The ranker cannot be fitted: its fit events hold fewer than two triplets.")
    # The variance of both kinds of pair together, without a copy that joins them.
    shift = (positive.mean(axis=0) - negative.mean(axis=0)) / 2
    scale = safe_scale(np.sqrt((positive.var(axis=0) + negative.var(axis=0)) / 2 + shift**2))
    margins = np.subtract(positive, negative, out=positive)
    del negative
    # An example and its mirror image have one loss, so either of them at twice the weight stands for both.
    mirrored = np.arange(len(margins)) % 2 == 1
    margins[mirrored] *= -1
    margins /= scale
    choices = sorted(choices)
    path = fit_logistic(margins, ~mirrored, 2 * weights / weights.mean(), choices, intercept=False)
    fitted = {c: coefficients / scale for c, (coefficients, _) in zip(choices, path, strict=True)}
    if len(choices) == 1:
        return Ranker(fitted[choices[0]], choices[0], {})

    positive, negative, weights = _examples(features, answers, validation)
    if not len(weights):
        raise FitError("The ranker's C cannot be chosen: its validation events hold no triplet.")
    margins, zero = positive - negative, np.zeros(1)
    accuracy = {c: float(np.average(credit(margins @ fitted[c], zero), weights=weights)) for c in choices}
    best = max(choices, key=accuracy.__getitem__)
    return Ranker(fitted[best], best, accuracy)


def refuse_overlap(**splits: Indices) -> None:
    """Raise unless the named sets of events are disjoint."""
    owner: dict[int, str] = {}
    for name, events in splits.items():
        for event in events.tolist():
            if owner.setdefault(event, name) != name:
                raise InputError(f"The {owner[event]} and {name} events overlap. Each event belongs to one split.")


def safe_scale(deviation: Floats) -> Floats:
    """Leave constant features unscaled."""
    return np.where(deviation > 0, deviation, 1.0)


def fit_logistic(
    examples: Floats, labels: Mask, weights: Floats, choices: Sequence[float], *, intercept: bool
) -> list[tuple[Floats, float]]:
    """Return the coefficients and intercept of an L2-regularized logistic regression for each C."""
    from scipy.linalg import LinAlgWarning
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # Newton's method takes a few steps even where embedding channels are nearly collinear; L-BFGS takes thousands.
    model = LogisticRegression(
        solver="newton-cholesky", fit_intercept=intercept, tol=1e-6, max_iter=MOST_ITERATIONS, warm_start=True
    )
    path = []
    for c in choices:
        # More threads gain little, and on a busy machine they make the fit many times slower by waiting for each other.
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("error", ConvergenceWarning)
            warnings.simplefilter("error", LinAlgWarning)
            try:
                model.set_params(C=c).fit(examples, labels, sample_weight=weights)
            except (ConvergenceWarning, LinAlgWarning) as error:
                raise FitError(f"The linear fit did not converge at C = {c:g}, so it has no score.") from error
        path.append((model.coef_[0].copy(), float(model.intercept_[0])))
    return path


def differences(features: Features, one: Indices, other: Indices | NDArray[np.int32]) -> Floats:
    difference: Floats = np.subtract(features[one], features[other], dtype=np.float64)
    return np.abs(difference, out=difference)


def score_pairs(features: Features, pairs: Pairs, weights: Floats) -> Floats:
    """Return `differences` @ `weights` for every pair, without holding the differences."""
    features, scores = np.ascontiguousarray(features), np.empty(len(pairs))
    in_parallel(lambda *part: _score(features, pairs.starts, pairs.candidate, weights, scores, *part), len(features))
    return scores


def _examples(features: Features, answers: Answers, events: Indices) -> tuple[Floats, Floats, Floats]:
    anchor, positive, negative = answers.triplets_of(events).T
    weights = triplet_weights(answers, anchor)
    candidate = answers.pairs.candidate
    return (
        differences(features, anchor, candidate[positive]),
        differences(features, anchor, candidate[negative]),
        weights,
    )


@summing_kernel
def _score(
    features: Features,
    starts: Indices,
    candidate: NDArray[np.int32],
    weights: Floats,
    scores: Floats,
    first: int,
    last: int,
) -> None:
    for anchor in range(first, last):
        for pair in range(starts[anchor], starts[anchor + 1]):
            other, total = candidate[pair], 0.0
            for channel in range(len(weights)):
                total += weights[channel] * abs(np.float64(features[anchor, channel]) - features[other, channel])
            scores[pair] = total
