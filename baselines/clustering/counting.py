"""Guess how many particles an event has, in the ways that the 2023 teams tried."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from caloarena.baselines.clustering.dbscan import Dbscan
from caloarena.baselines.clustering.event import Event
from caloarena.scorer.errors import InputError

COUNT_INPUTS: dict[str, Callable[[Event], float]] = {
    "hits": len,
    "energy": lambda event: event.energy.sum(),
    "spread": lambda event: event.position.std(axis=0).sum(),
}
# Each learnt method is a weighted mean of regressions. Group F counted its network twice.
_MIXTURES = {
    "linear": {"linear": 1},
    "quadratic": {"quadratic": 1},
    "network": {"network": 1},
    "ensemble": {"linear": 1, "network": 2},
}
COUNT_METHODS = ("fixed", *_MIXTURES, "dbscan")
_HIDDEN_LAYERS = (32, 32, 32)

Weights = Mapping[str, NDArray[Any]]


def fit_counter(events: Sequence[Event], method: str, inputs: str, seed: int) -> dict[str, NDArray[Any]]:
    """Fit the method's regressions. Each is stored as the matrices and biases of its layers."""
    summaries = np.array([_summarize(event, inputs) for event in events])
    particles = [event.particles for event in events]
    scaler = StandardScaler().fit(summaries)
    weights = {f"mean({inputs})": scaler.mean_, f"scale({inputs})": scaler.scale_, "most": np.array(max(particles))}
    for regression in _MIXTURES[method]:
        terms = _terms(scaler.transform(summaries), regression)
        if regression == "network":
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network = MLPRegressor(hidden_layer_sizes=_HIDDEN_LAYERS, random_state=seed).fit(terms, particles)
            layers = list(zip(network.coefs_, network.intercepts_, strict=True))
        else:
            line = LinearRegression().fit(terms, particles)
            layers = [(line.coef_[:, None], np.array([line.intercept_]))]
        for index, (matrix, bias) in enumerate(layers):
            weights[f"{regression}.{index}.matrix"], weights[f"{regression}.{index}.bias"] = matrix, bias
    return weights


def count_particles(event: Event, method: str, inputs: str, weights: Weights) -> int:
    """Return 1 at least, and at most twice the training events' most: a parabola runs wild beyond its data."""
    if method == "dbscan":
        return len(np.unique(Dbscan().cluster(event)))
    mixture = _MIXTURES[method]
    try:
        summary = (_summarize(event, inputs) - weights[f"mean({inputs})"]) / weights[f"scale({inputs})"]
        guesses = [_regress(summary, regression, weights) for regression in mixture]
    except KeyError:
        raise InputError(f"Finding k by count={method} from {inputs} needs a model trained with those.") from None
    return round(np.clip(np.average(guesses, weights=list(mixture.values())), 1, 2 * weights["most"]))


def _summarize(event: Event, inputs: str) -> NDArray[np.float64]:
    return np.array([COUNT_INPUTS[name](event) for name in inputs.split(",")], np.float64)


def _terms(summaries: NDArray[np.float64], regression: str) -> NDArray[np.float64]:
    return np.hstack([summaries, summaries**2]) if regression == "quadratic" else summaries


def _regress(summary: NDArray[np.float64], regression: str, weights: Weights) -> float:
    values = _terms(summary, regression)
    for index in range(len(_HIDDEN_LAYERS) + 1 if regression == "network" else 1):
        values = np.maximum(values @ weights[f"{regression}.{index}.matrix"] + weights[f"{regression}.{index}.bias"], 0)
    return float(values[0])
