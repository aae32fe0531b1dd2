"""What a board says of each submission beside its score: other metrics, and how far chance could move it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import case, select

from caloarena.app.database import db
from caloarena.app.models import Round, Score, Submission
from caloarena.scorer.task import get_task

Entry = dict[str, Any]

_MEASURES = ("description", "metrics", "interval", "tied_with_leader")


def secondary_metrics(round_: Round) -> list[dict[str, Any]]:
    ranking = None if round_.scoring.custom_metric_id else round_.scoring.metric
    others = (metric for metric in get_task(round_.task).metrics if metric.name != ranking)
    return [{"name": metric.name, "label": metric.label, "better": metric.better} for metric in others]


def measure(round_: Round, split: str, entries: Sequence[Entry], earlier: Sequence[Entry] = ()) -> None:
    """Fill in a board's entries.

    A public entry's measures depend only on its submission and the leader's. So while the leader stays, those on
    the `earlier` board of this scoring are kept, and a new score reads no other team's replicates.
    """
    if not entries:
        return
    leader, known = _leader(entries), {}
    if earlier and _leader(earlier)["submission_id"] == leader["submission_id"]:
        known = {entry["submission_id"]: entry for entry in earlier}
    unknown = [leader]  # whom the others are compared with
    for entry in entries:
        if entry["submission_id"] in known:
            entry.update({name: known[entry["submission_id"]][name] for name in _MEASURES})
        elif entry is not leader:
            unknown.append(entry)

    stored, names = _stored_results(round_, split, unknown), [each["name"] for each in secondary_metrics(round_)]
    for entry in unknown:
        result = stored[entry["submission_id"]]
        entry["description"] = result.description or None
        entry["metrics"] = {name: _brief(result.summary[split].get(name)) for name in names}
    if all(draws := [stored[entry["submission_id"]].draws for entry in unknown]):
        _add_uncertainty(unknown, draws, round_.scoring.better)


def _leader(entries: Sequence[Entry]) -> Entry:
    """Return the best team's entry or, while no team has a score, the best benchmark's."""
    return next((entry for entry in entries if entry["rank"]), entries[0])


def _stored_results(round_: Round, split: str, entries: Sequence[Entry]) -> Mapping[int, Any]:
    # Teams' notes are their own. One that no user wrote describes a benchmark.
    description = case((Submission.user_id.is_(None), Submission.note)).label("description")
    query = (
        select(Submission.id, description, Score.summary, getattr(Score, f"{split}_replicates").label("draws"))
        .join(Score, Score.submission_id == Submission.id)
        .where(Score.scoring_id == round_.scoring.id, Submission.id.in_([entry["submission_id"] for entry in entries]))
    )
    return {row.id: row for row in db.session.execute(query)}


def _brief(figure: float | None) -> float | None:
    """Drop digits that mean nothing from a figure that ranks nobody. The board is sent very often."""
    return figure and float(f"{figure:.7g}")


def _add_uncertainty(entries: Sequence[Entry], draws: Sequence[bytes], better: str) -> None:
    """Compare each entry with the first, on replicates that all come from the same resampled events."""
    import numpy as np  # a web process gets here only at a reveal

    from caloarena.scorer.standings import intervals, rank_ranges, tied_with

    replicates = np.frombuffer(b"".join(draws), "<f8").reshape(len(entries), -1)
    ties = tied_with(replicates, 0)
    for entry, interval, tied in zip(entries, intervals(replicates).tolist(), ties.tolist(), strict=True):
        entry["interval"], entry["tied_with_leader"] = interval, tied
    if ranked := [index for index, entry in enumerate(entries) if entry["rank"] and "rank_range" in entry]:
        ranges = rank_ranges(replicates[ranked], higher_is_better=better == "higher").tolist()
        for index, (best, worst) in zip(ranked, ranges, strict=True):
            entries[index]["rank_range"] = [min(best, entries[index]["rank"]), max(worst, entries[index]["rank"])]
