"""The energy-weighted V-score, per event and pooled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, Numbers, Offsets, Weights, entropies, number_within_events
from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.frames import as_series
from caloarena.scorer.tables.reader import read_table
from caloarena.scorer.usage import ALL

_ENERGY = Field("energy", Kind.REAL, signed=False)


@dataclass(frozen=True)
class VScore:
    """Means over events, and the V-score of all events taken together."""

    score: float
    homogeneity: float
    completeness: float
    pooled_v_score: float
    events: int


def v_score(truth: Any, predicted: Any, *, energy: Any = None, event: Any = None) -> VScore:
    """Score predicted labels against true ones, hit by hit. Arguments are lists, arrays or columns of one length.

    Without `energy` every hit weighs the same, and without `event` all hits are one event.

    >>> round(v_score([0, 0, 1, 1], ["a", "a", "a", "b"], energy=[1, 1, 0.1, 2]).score, 4)
    0.8585
    """
    given = {"truth": truth, "predicted": predicted, "energy": energy, "event": event}
    for name, values in given.items():
        if values is not None and np.ndim(values) != 1:
            raise InputError(f"{name} must hold one value per hit. To score whole tables, call `score`.")
    columns = {name: as_series(values) for name, values in given.items() if values is not None}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in columns.items())
        raise InputError(f"Every argument needs one value per hit, but {lengths}.")
    # A column that is never empty keeps the reader from skipping hits whose values are all missing.
    frame = pl.DataFrame(columns).with_columns(usage=pl.lit(ALL, pl.UInt8))
    fields = [_ENERGY if name == _ENERGY.name else Field(name, Kind.LABEL) for name in frame.columns]
    hits = read_table(frame, fields, name="The input")

    order, offsets = group_events(hits["event"] if event is not None else pl.zeros(hits.height, pl.Int8, eager=True))
    weights = hits["energy"].to_numpy() if energy is not None else np.ones(hits.height, np.float32)
    particles = number_within_events(hits["truth"].to_numpy()[order], offsets)
    clusters = hits["predicted"].to_numpy()[order]
    return summarize(event_statistics(particles, clusters, weights[order], frame["usage"].to_numpy(), offsets, ALL))


def group_events(events: pl.Series) -> tuple[slice | NDArray[np.uint32], Offsets]:
    """Return the row order that brings each event's hits together, and the events' offsets in that order."""
    runs = events.rle().struct.unnest()
    order: slice | NDArray[np.uint32] = slice(None)
    if runs["value"].n_unique() < runs.height:
        rows = events.to_frame("event").with_row_index().sort("event", maintain_order=True)
        order, runs = rows["index"].to_numpy(), rows["event"].rle().struct.unnest()
    return order, np.append(0, np.cumsum(runs["len"].to_numpy(), dtype=np.int64))


def event_statistics(
    particles: Numbers, clusters: Labels, energy: Weights, usage: NDArray[np.uint8], offsets: Offsets, code: int
) -> pl.DataFrame:
    """Return a row for each event that has hits with this usage code. `event` is its place among all events."""
    hits, total, of_truth, of_clusters, joint = entropies(particles, clusters, energy, usage, offsets, code).T
    information = np.clip(of_truth + of_clusters - joint, 0, np.minimum(of_truth, of_clusters))
    columns = {
        "event": np.arange(len(hits)),
        **_scores(information, of_truth, of_clusters),
        "energy": total,
        "information": information,
        "truth_entropy": of_truth,
        "cluster_entropy": of_clusters,
    }
    return pl.DataFrame({name: values[hits > 0] for name, values in columns.items()})


def summarize(statistics: pl.DataFrame) -> VScore:
    means = (float(statistics[name].to_numpy().mean()) for name in ("score", "homogeneity", "completeness"))
    score, homogeneity, completeness = means
    return VScore(score, homogeneity, completeness, _pooled(statistics), statistics.height)


def _scores(information: Any, of_truth: Any, of_clusters: Any) -> dict[str, NDArray[np.float64]]:
    def ratio(part: Any, whole: Any) -> NDArray[np.float64]:
        return np.where(whole > 0, part / np.where(whole > 0, whole, 1), 1.0)

    return {
        "score": ratio(2 * information, of_truth + of_clusters),  # the harmonic mean of the other two
        "homogeneity": ratio(information, of_truth),
        "completeness": ratio(information, of_clusters),
    }


def _pooled(statistics: pl.DataFrame) -> float:
    """Labels belong to one event, so pooling adds the entropy of the events' energies to each weighted mean."""
    energy = statistics["energy"].to_numpy()
    shares = energy[energy > 0] / energy.sum()
    of_events = -np.sum(shares * np.log(shares))
    terms = (statistics[name].to_numpy()[energy > 0] for name in ("information", "truth_entropy", "cluster_entropy"))
    return float(_scores(*(of_events + np.sum(shares * term) for term in terms))["score"])
