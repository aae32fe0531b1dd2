"""What admin commands share: the open installation, who is acting, and on what."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, available_timezones

import click

from caloarena.app import clock
from caloarena.scorer.errors import InputError

if TYPE_CHECKING:
    from caloarena.app.models import Competition, Round, Team
    from caloarena.app.rules.changes import Actor

slug_argument = click.argument("slug")
round_option = click.option("--round", "number", type=int, help="The round's number.  [default: the current one]")

TIME_FORMS = (
    "A TIME has its zone or its offset, as in '2027-07-23 23:59 Europe/Zurich' or 2027-07-23T23:59+02:00. "
    "It can also be now, or none."
)


class Moment(click.ParamType[datetime | None]):
    """A time with its zone or its offset; "now"; or "none", which clears a date."""

    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime | None:
        if value in ("now", "none"):
            return clock.now() if value == "now" else None
        local, _, zone = value.rpartition(" ")
        if zone in available_timezones():
            try:
                return clock.in_zone(local, ZoneInfo(zone))
            except ValueError as error:
                self.fail(str(error))
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            self.fail(TIME_FORMS)
        return moment if moment.tzinfo else self.fail(TIME_FORMS)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were on the command line."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) is click.core.ParameterSource.COMMANDLINE}


def read_text(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{file} is empty.")
    return text


def actor() -> Actor:
    """Open the installation for the rest of the command, and return who is acting."""
    from caloarena.app.factory import open_installation
    from caloarena.app.rules.accounts import get_user

    context = click.get_current_context()
    if "actor" not in context.meta:
        context.with_resource(open_installation().app_context())
        name = context.parent.params["acting_as"] if context.parent else None
        context.meta["actor"] = get_user(name) if name else None
    acting: Actor = context.meta["actor"]
    return acting


def require_operator() -> None:
    if actor() is not None:
        raise InputError("Only the server's operator may do this. Leave out --as.")


def competition(slug: str) -> Competition:
    from caloarena.app.rules.competitions import get_competition

    return get_competition(actor(), slug)


def round_of(slug: str, number: int | None) -> Round:
    from caloarena.app.rules.viewers import Viewer

    return Viewer(competition(slug), actor(), None, is_organizer=True).round(number)


def team_named(slug: str, name: str) -> Team:
    from caloarena.app.rules.moderation import get_team

    return get_team(competition(slug), name)
