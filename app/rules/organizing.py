"""A competition's settings and its rounds' dates, and a clone to start next year's from."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Competition, CustomMetric, Organizer, Page, Round
from caloarena.app.rules import competitions, jobs, text
from caloarena.app.rules.changes import Actor, lock, organize, require_organizer
from caloarena.app.rules.errors import ConflictError, RuleError
from caloarena.app.rules.inviting import organizers_of

NUMBER_RANGES = {"daily_limit": (1, 100_000), "team_size": (1, 1000), "final_count": (1, 100)}
SETTINGS = ("title", "slug", "is_open", "accepts_late", "merge_deadline", *NUMBER_RANGES)
DATES = ("opens_at", "closes_at", "reveals_at")
_JUST_NOW = timedelta(minutes=5)


def change_settings(actor: Actor, competition: Competition, changes: Mapping[str, Any]) -> None:
    """Change the named `SETTINGS`, and no others."""
    changes = _differing(competition, changes, SETTINGS)
    if not changes:
        return
    if "title" in changes:
        changes["title"] = text.line(changes["title"], "The title", 120)
    for name, (least, most) in NUMBER_RANGES.items():
        if name in changes and not least <= changes[name] <= most:
            raise RuleError(f"The {name.replace('_', ' ')} must lie between {least} and {most:,}.")
    organize(actor, competition, f"Changed the settings: {_listed(changes)}.")
    if "final_count" in changes and any(round_.has_closed for round_ in competition.rounds):
        raise ConflictError("The number of finals cannot change once a round has closed: it decides the ranking.")
    if "slug" in changes:
        competitions.take_slug(competition, changes.pop("slug"))
    for name, value in changes.items():
        setattr(competition, name, value)
    jobs.refresh_boards(competition)
    db.session.commit()


def schedule(actor: Actor, round_: Round, changes: Mapping[str, Any]) -> None:
    """Change a round's `name` or `DATES`. Those that are not named stay as they are."""
    changes = _differing(round_, changes, ("name", *DATES))
    if not changes:
        return
    organize(actor, round_.competition, f"Changed {round_.name}: {_listed(changes)}.")
    if round_.is_revealed and changes.keys() & set(DATES):
        raise ConflictError("The private scores of this round are out, so its dates can no longer change.")
    opens, closes, reveals = (changes.get(date, getattr(round_, date)) for date in DATES)
    if closes and not (opens and opens <= closes):
        raise RuleError("A round has to open before it closes.")
    if reveals and not (closes and closes <= reveals):
        raise RuleError("A round has to close before its private scores are revealed.")
    if reveals and "reveals_at" in changes and reveals < clock.now() - _JUST_NOW:
        raise RuleError("That time of the reveal has passed. A reveal cannot be undone: give a time ahead, or now.")
    for name, value in changes.items():
        setattr(round_, name, text.line(value, "The round's name", 60) if name == "name" else value)
    jobs.refresh_boards(round_.competition)
    db.session.commit()


def advance(actor: Actor, round_: Round, date: str) -> None:
    """Open, close or reveal a round now. Revealing a round that is still running closes it too."""
    if date != "opens_at" and not round_.has_opened:
        raise ConflictError(f"{round_.name} has not opened yet.")
    if date == "reveals_at" and round_.pending_scoring:
        raise ConflictError("A rescore is running, which would change the final ranking. Wait for it, or abandon it.")
    now = clock.now()
    steps = DATES[: DATES.index(date) + 1]
    schedule(actor, round_, {step: now for step in steps if not clock.has_passed(getattr(round_, step))})


def clone(actor: Actor, original: Competition, slug: str, title: str | None = None) -> Competition:
    """Copy the settings, pages, metrics and data into a private draft, without dates, teams or submissions."""
    require_organizer(actor, original)
    lock(original)  # so that its files are not deleted meanwhile
    copy = competitions.new_competition(actor, slug, title or original.title)
    organize(actor, copy, f"Cloned from {original.slug}.")
    for name in ("accepts_late", *NUMBER_RANGES):
        setattr(copy, name, getattr(original, name))
    copy.pages.clear()
    db.session.flush()
    copy.pages = [Page(slug=page.slug, title=page.title, body=page.body) for page in original.pages]
    for metric in db.session.scalars(select(CustomMetric).filter_by(competition_id=original.id)).all():
        db.session.add(
            CustomMetric(competition_id=copy.id, name=metric.name, better=metric.better, source=metric.source)
        )
    if actor is None:
        db.session.add_all(Organizer(competition_id=copy.id, user_id=user.id) for user in organizers_of(original))
    for round_ in original.rounds:
        competitions.new_round(actor, copy, round_.scoring.bundle_key, round_.name, metric=round_.scoring.metric)
    db.session.commit()
    return copy


def _differing(record: object, changes: Mapping[str, Any], allowed: Sequence[str]) -> dict[str, Any]:
    return {name: changes[name] for name in allowed if name in changes and changes[name] != getattr(record, name)}


def _listed(changes: Mapping[str, Any]) -> str:
    shown = {name: clock.iso(value) if isinstance(value, datetime) else value for name, value in changes.items()}
    return ", ".join(f"{name} = {'not set' if value is None else value}" for name, value in shown.items())
