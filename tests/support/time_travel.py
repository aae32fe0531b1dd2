"""Move the application's clock."""

from datetime import datetime, timedelta

from caloarena.app import clock


def travel(monkeypatch, *, to=None, **delta):
    """Go to a moment, or ahead by a time. The clock runs on from there."""
    earlier, shift = clock.datetime, to - clock.now() if to else timedelta(**delta)

    class Shifted(datetime):
        @classmethod
        def now(cls, zone):
            return earlier.now(zone) + shift

    monkeypatch.setattr(clock, "datetime", Shifted)
