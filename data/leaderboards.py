"""Share a test set's events between the public and the private leaderboard."""

from caloarena.data.preparer import Progress
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN
from caloarena.scorer.tables.columns import counted


def public_count(events: int, public_fraction: float) -> int:
    """Leave an event for each leaderboard. A single one is public."""
    return max(1, min(events - 1, round(events * public_fraction)))


def review_leaderboards(public_events: int, private_events: int, progress: Progress) -> None:
    """Tell the organizer of a test set that is good for a trial only."""
    for name, events in (("public", public_events), ("private", private_events)):
        if not events:
            progress.note(f"No {name} test event can be scored, so that leaderboard will have no scores.")
    if 0 < public_events < MIN_EVENTS_PER_BIN:
        progress.note(
            f"The public score rests on {counted(public_events, 'event')}, so it says much about single ones, and "
            f"participants get no report. A real competition needs {MIN_EVENTS_PER_BIN} or more."
        )
