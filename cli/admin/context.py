"""What admin commands share: the open installation, who is acting, and on what."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

from caloarena.app import clock
from caloarena.scorer.errors import InputError

if TYPE_CHECKING:
    from caloarena.app.models import Competition, Round, Team
    from caloarena.app.rules.changes import Actor

slug_argument = click.argument("slug")
round_option = click.option("--round", "number", type=int, help="The round's number.  [default: the current one]")

NOT_GIVEN = "not given"

Command = TypeVar("Command", bound=Callable[..., Any])


class Moment(click.ParamType[datetime | str | None]):
    """A time with its zone; "now"; or "none", which clears a date."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime | str | None:
        if value in ("now", "none", NOT_GIVEN):
            return {"now": clock.now(), "none": None, NOT_GIVEN: NOT_GIVEN}[value]
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = None
        if moment is None or moment.tzinfo is None:
            self.fail("give a time with its offset, such as 2027-07-23T23:59+02:00, or now, or none")
        return moment


def moment_option(flag: str, name: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, name, type=Moment(), default=NOT_GIVEN, help=text)


def given(values: dict[str, Any], *, cleared: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the options that were on the command line. Only those in `cleared` can be set to None."""
    return {
        name: value for name, value in values.items() if value != NOT_GIVEN and (value is not None or name in cleared)
    }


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
