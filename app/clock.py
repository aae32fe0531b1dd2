"""Time. Everything stored is UTC, and a day starts at 00:00 UTC."""

from datetime import UTC, datetime, tzinfo


def now() -> datetime:
    return datetime.now(UTC)


def start_of_day(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def has_passed(moment: datetime | None) -> bool:
    """Tell whether a moment is behind us. One that is not set never is."""
    return moment is not None and moment <= now()


def in_zone(text: str, zone: tzinfo) -> datetime:
    """Read a time as that zone's clocks show it. A `ValueError` says why it cannot be read."""
    try:
        moment = datetime.strptime(text.replace("T", " "), "%Y-%m-%d %H:%M").replace(tzinfo=zone)
    except ValueError:
        raise ValueError("Give a date and a time, such as 2027-07-23 23:59.") from None
    if not 2000 <= moment.year <= 2200:
        raise ValueError("Check the year.")
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"The clocks change then in {zone}, so this time is skipped or comes twice.")
    return moment.astimezone(UTC)


def iso(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
