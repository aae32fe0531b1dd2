"""The whole continuation study on labelled hits: coverage, four scores side by side, and the instance probe."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import polars as pl

from caloarena.scorer.ahead import map_ahead
from caloarena.scorer.bootstrap import interval, replicates
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Features, Floats, Hits, Indices
from caloarena.scorer.continuation.methods import method_metrics, representations
from caloarena.scorer.continuation.metrics import mean_of_defined
from caloarena.scorer.continuation.ranker import FitError, Ranker, fit_ranker, refuse_overlap
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.errors import InputError

RESAMPLES = 10_000
MOST_FIT_EVENTS = 128
MOST_INSTANCE_EVENTS = 64
_EVENTS_AT_ONCE = 25


@dataclass(frozen=True)
class EventSplit:
    """Events by their position among the sorted event ids."""

    fit: Indices
    validation: Indices
    test: Indices

    def __post_init__(self) -> None:
        refuse_overlap(**vars(self))

    @classmethod
    def draw(cls, events: int, seed: int, sizes: tuple[int, int, int] | None = None) -> Self:
        """Deal events at random, by default 4 : 1 : 2. Fewer than three events are all test events."""
        if sizes is None:
            validation = min(max(round(events / 7), 1), MOST_FIT_EVENTS // 4) if events >= 3 else 0
            fit = min(4 * events // 7, MOST_FIT_EVENTS) if events >= 3 else 0
            sizes = (fit, validation, events - fit - validation)
        if sum(sizes) > events or min(sizes) < 0 or not sizes[2]:
            raise InputError(
                f"The split {'/'.join(map(str, sizes))} must have a test event, and no more than {events} in all."
            )
        order = np.random.default_rng(seed).permutation(events)
        return cls(*map(np.sort, np.split(order, np.cumsum(sizes))[:3]))


def continuation_study(
    hits: Hits,
    embeddings: Features | None,
    rules: Rules,
    split: EventSplit,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Return the results as JSON. `embeddings` has a row for each row of the table that the hits came from."""
    rankers, notes, coverage = _fit_rankers(hits, embeddings, rules, split)

    def judge(first: int) -> tuple[dict[str, int], dict[str, dict[str, Floats]]]:
        batch = hits.select(split.test[first : first + _EVENTS_AT_ONCE])
        answers = make_answers(batch, rules)
        return answers.coverage(), method_metrics(batch, answers, representations(batch, embeddings), rankers)

    counts, batches = Counter[str](), []
    for own_counts, metrics in map_ahead(judge, range(0, len(split.test), _EVENTS_AT_ONCE), ahead=2):
        counts.update(own_counts)
        batches.append(metrics)
        on_progress(min(len(batches) * _EVENTS_AT_ONCE, len(split.test)), len(split.test))
    coverage["test"] = dict(counts)
    per_event = {
        method: {metric: np.concatenate([batch[method][metric] for batch in batches]) for metric in metrics}
        for method, metrics in batches[0].items()
    }
    accuracy = {method: metrics["triplet_accuracy"] for method, metrics in per_event.items()}
    return {
        "coverage": {step: sum(part[step] for part in coverage.values()) for step in counts},
        "coverage_by_split": coverage,
        "events": {name: hits.event_ids[events].tolist() for name, events in vars(split).items()},
        "scores": {
            method: {metric: mean_of_defined(values) for metric, values in metrics.items()}
            | {"interval": _interval(accuracy[method])}
            for method, metrics in per_event.items()
        },
        "differences": {
            f"{later}_minus_{earlier}": _difference(accuracy[later] - accuracy[earlier])
            for earlier, later in combinations(accuracy, 2)
        },
        "rankers": {
            name: {"c": ranker.c, "validation": ranker.validation, "weights": ranker.weights.tolist()}
            for name, ranker in rankers.items()
        },
        "triplet_accuracy_by_test_event": {
            method: pl.Series(values, nan_to_null=True).to_list() for method, values in accuracy.items()
        },
        "notes": notes,
    }


def instance_study(hits: Hits, embeddings: Features | None, seed: int) -> dict[str, Any]:
    """Run the instance probe on one detector's first events, and return its results as JSON."""
    from caloarena.scorer.continuation.instances import instance_probe

    hits = hits.select(range(min(hits.event_count, MOST_INSTANCE_EVENTS)))
    result = instance_probe(hits, representations(hits, embeddings), seed=seed)
    paired = {}
    if {"raw", "embedding"} <= result.ari.keys():
        paired = {"embedding_minus_raw": _difference(result.ari["embedding"] - result.ari["raw"])}
    return {
        "events": result.events,
        "ari": {name: float(values.mean()) for name, values in result.ari.items()},
        "thresholds": result.thresholds,
        "differences": paired,
        "notes": list(dict.fromkeys(result.failures.values())),
    }


def _fit_rankers(
    hits: Hits, embeddings: Features | None, rules: Rules, split: EventSplit
) -> tuple[dict[str, Ranker], list[str], dict[str, dict[str, int]]]:
    """Return the rankers that could be fitted, why the others could not, and the coverage of their events."""
    seen = hits.select(np.concatenate([split.fit, split.validation]))
    answers = make_answers(seen, rules)
    fit, validation = np.split(np.arange(seen.event_count), [len(split.fit)])
    coverage = {"fit": answers.coverage(fit), "validation": answers.coverage(validation)}
    if not len(fit) or not len(validation):
        sizes = "/".join(str(len(events)) for events in vars(split).values())
        return (
            {},
            [f"No ranker was fitted: it needs separate fit, validation and test events, and there are {sizes}."],
            coverage,
        )
    rankers, notes = {}, []
    for name, features in representations(seen, embeddings).items():
        try:
            rankers[name] = fit_ranker(features, answers, fit, validation)
        except FitError as error:
            notes.append(f"{name}: {error}")
    return rankers, notes, coverage


def _interval(values: Floats) -> tuple[float, float] | None:
    if np.count_nonzero(~np.isnan(values)) < 2:
        return None
    return interval(replicates(pl.DataFrame({"value": values}, nan_to_null=True), "value", resamples=RESAMPLES))


def _difference(values: Floats) -> dict[str, Any]:
    return {"difference": mean_of_defined(values), "interval": _interval(values)}
