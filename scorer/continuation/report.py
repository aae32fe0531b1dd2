"""Figures that show where pair scores fail.

Participants see `figures`. Counts of hits, pairs or events, or a mean of their own scores, would help them to work
out which events are public. So those figures hold only rounded shares, in bins with fixed edges.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from caloarena.scorer.comparison import agreement_matrix, failure_map, times_right
from caloarena.scorer.continuation import calibration
from caloarena.scorer.continuation.answers import Answers, Reach
from caloarena.scorer.continuation.hits import Floats, Hits, Indices
from caloarena.scorer.continuation.metrics import Credits, binned_event_means, credit
from caloarena.scorer.continuation.task import ContinuationTask
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN, Cell, EventDisplay, Figure
from caloarena.scorer.jit import in_parallel

_DIGITS = 3
_COVERAGE = {
    Reach.TARGET_LAYER_EXISTS: "The target layer has hits",
    Reach.SAME_PARTICLE_IN_TARGET_LAYER: "Its particle is on the target layer",
    Reach.POSITIVE_IN_CANDIDATES: "Its particle is among the candidates",
    Reach.COMPETING_CANDIDATES: "So is another particle",
    Reach.DISTANCE_MATCHED_TRIPLETS: "A distance-matched triplet exists",
}


def figures(
    hits: Hits, credits: Credits, by_distance: Floats, events: Indices, submitted: Floats | None
) -> list[Figure]:
    """Report on these events. `submitted` holds the pairs' scores if they are the participant's own, not a ranker's."""
    if len(events) < MIN_EVENTS_PER_BIN:
        return []
    answers = credits.answers
    series = {
        "Triplet accuracy": (credits.triplet, answers.reach == Reach.DISTANCE_MATCHED_TRIPLETS),
        "Top-1, competing candidates": (credits.top1, answers.reach >= Reach.COMPETING_CANDIDATES),
    }

    def breakdown(title: str, axis: str, value: Floats, *, log_x: bool = False) -> Figure:
        levels = np.unique(value)
        bins = np.searchsorted(levels, value).astype(np.int32)
        means = [binned_event_means(answers, *own, bins, len(levels))[events] for own in series.values()]
        columns: dict[str, list[Cell]] = {axis: [], **{name: [] for name in series}}
        for place, level in enumerate(levels.tolist()):
            row = [_mean(own[:, place]) for own in means]
            if any(cell is not None for cell in row):
                for column, cell in zip(columns.values(), [level, *row], strict=True):
                    column.append(cell)
        note = "Chance is 0.5 for triplets."
        return Figure(title, "line", columns, note, x=axis, y=tuple(series), y_label="Accuracy", log_x=log_x)

    octave = np.floor(np.log2(np.clip(hits.columns["E"].astype(np.float64), 2.0**-20, 2.0**20)))
    found = [
        _accuracy(credits.event_metrics(), by_distance, events),
        breakdown("Accuracy by layer", "Anchor's layer", hits.columns["iz"]),
        breakdown("Accuracy by hit energy", "Anchor's energy, lower bin edge (GeV)", 2**octave, log_x=True),
        _coverage(answers, events),
    ]
    if submitted is not None and calibration.are_probabilities(submitted):
        found += _confidence(answers, events, submitted)
    return [figure for figure in found if any(figure.columns.values())]


def display(hits: Hits, credits: Credits, event: int) -> EventDisplay:
    """Colour an event's hits by whether their best-scored candidate is right."""
    own = slice(*credits.answers.offsets[event : event + 2])
    top1, reachable = credits.top1[own], credits.answers.reach[own] >= Reach.POSITIVE_IN_CANDIDATES
    group = np.select([~reachable, top1 == 1, top1 == 0], ["no continuation", "right", "wrong"], "tied")
    x, y, z = (hits.columns[name][own].tolist() for name in ("posx", "posy", "posz"))
    title = f"Event {hits.columns['event'][own.start]}: is each hit's best candidate right?"
    return EventDisplay(title, x, y, z, hits.columns["E"][own].tolist(), group.tolist())


def comparison(hits: Hits, answers: Answers, events: Indices, scores: Iterable[tuple[str, Floats]]) -> list[Figure]:
    """Compare teams on the triplets of these events. Only one team's scores are held at a time."""
    anchor, positive, negative = answers.triplets_of(events).T
    credits = {team: credit(own[positive], own[negative]).astype(np.float32) for team, own in scores}
    if len(credits) < 2 or not len(anchor):
        return []
    alike = [[np.mean(one == other) for other in credits.values()] for one in credits.values()]
    right = np.sum([own == 1 for own in credits.values()], axis=0)
    return [
        agreement_matrix(list(credits), alike, "Triplets decided alike"),
        times_right(right, len(credits), "Triplets"),
        failure_map(hits.columns["posx"][anchor], hits.columns["posy"][anchor], right == 0, "Triplets"),
    ]


def _mean(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return round(float(defined.mean()), _DIGITS) if len(defined) >= MIN_EVENTS_PER_BIN else None


def _accuracy(submitted: dict[str, Floats], by_distance: Floats, events: Indices) -> Figure:
    columns: dict[str, list[Cell]] = {
        "Metric": [metric.label for metric in ContinuationTask.metrics],
        "This submission": [_mean(values[events]) for values in submitted.values()],
        "Nearest in space": [_mean(values[events]) for values in by_distance.T],
    }
    return Figure("Accuracy and retrieval", "table", columns, "Averaged over particles, then over events.")


def _coverage(answers: Answers, events: Indices) -> Figure:
    counts = answers.coverage(events)
    shares: list[Cell] = [round(counts[step.name.lower()] / counts["hits"], _DIGITS) for step in _COVERAGE]
    columns = {"For a hit": list[Cell](_COVERAGE.values()), "Share of hits": shares}
    return Figure("Coverage", "table", columns, "The score counts only the hits of the last row.")


def _confidence(answers: Answers, events: Indices, scores: Floats) -> list[Figure]:
    pair_offsets = answers.pairs.starts[answers.offsets]
    events = events[np.diff(pair_offsets)[events] > 0]
    if len(events) < MIN_EVENTS_PER_BIN:
        return []

    def tally(event: int) -> calibration.Tally:
        own = slice(pair_offsets[event], pair_offsets[event + 1])
        return calibration.tally(answers.same[own], scores[own])

    parts = in_parallel(lambda start, stop: [tally(event) for event in events[start:stop]], len(events))
    by_event = list(chain.from_iterable(parts))
    total = calibration.Tally(*np.sum(by_event, axis=0))
    shown = np.count_nonzero([own.pairs for own in by_event], axis=0) >= MIN_EVENTS_PER_BIN
    centres = calibration.BIN_CENTRES[shown].tolist()
    curve: dict[str, list[Cell]] = {
        "Submitted probability": centres,
        "Observed": (total.right[shown] / total.pairs[shown]).round(2).tolist(),
        "If calibrated": centres,
    }
    losses: dict[str, list[Cell]] = {
        "Log loss": [round(total.mean(total.log_loss), _DIGITS)],
        "Brier score": [round(total.mean(total.squared_error), _DIGITS)],
    }
    return [
        Figure("Probabilities", "table", losses, "Over all candidate pairs, since every score lies between 0 and 1."),
        Figure(
            "Reliability",
            "line",
            curve,
            "Pairs in ten bins of their probability.",
            x="Submitted probability",
            y=("Observed", "If calibrated"),
            y_label="Share of pairs from one particle",
        ),
    ]
