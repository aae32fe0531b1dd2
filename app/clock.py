"""Time. Everything stored is UTC, and a day starts at 00:00 UTC."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def start_of_day(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def has_passed(moment: datetime | None) -> bool:
    """Tell whether a moment is behind us. One that is not set never is."""
    return moment is not None and moment <= now()


def iso(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
