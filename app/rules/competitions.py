"""Creating competitions, and giving them rounds."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Competition, Organizer, Page, Round, User
from caloarena.app.rules import text
from caloarena.app.rules.changes import Actor, organize, require_organizer
from caloarena.app.rules.errors import ConflictError, ForbiddenError, NotFoundError, RuleError
from caloarena.app.rules.ranking import rebuild_boards
from caloarena.app.rules.rescoring import new_scoring
from caloarena.app.storage import storage
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.errors import BundleError

SLUG = r"[a-z0-9][a-z0-9_-]{0,59}"


def find_competition(slug: str) -> Competition | None:
    return db.session.scalar(select(Competition).filter_by(slug=slug))


def get_competition(actor: Actor, slug: str) -> Competition:
    """Find a competition that the actor may organize."""
    if (competition := find_competition(slug)) is None:
        raise NotFoundError(f"There is no competition {slug}.")
    require_organizer(actor, competition)
    return competition


def managed_by(actor: Actor) -> Sequence[Competition]:
    query = select(Competition).order_by(Competition.id)
    return db.session.scalars(query.join(Organizer).where(Organizer.user_id == actor.id) if actor else query).all()


def new_competition(actor: Actor, slug: str, title: str, *, owner: User | None = None) -> Competition:
    """Start a private competition without a round. The caller commits."""
    if actor is not None and not actor.is_organizer:
        raise ForbiddenError(f"{actor.name} may not create competitions.")
    rules = files("caloarena.templates").joinpath("default_rules.md").read_text(encoding="utf-8")
    competition = Competition(title=text.line(title, "The title", 120))
    competition.pages = [
        Page(slug="overview", title="Overview", body=""),
        Page(slug="evaluation", title="Evaluation", body=""),
        Page(slug="rules", title="Rules", body=rules),
    ]
    take_slug(competition, slug)
    db.session.add_all(Organizer(competition_id=competition.id, user_id=user.id) for user in {actor, owner} if user)
    organize(actor, competition, "Created the competition.")
    return competition


def take_slug(competition: Competition, slug: str) -> None:
    """Give a new or an existing competition its name in addresses. The caller commits."""
    if not re.fullmatch(SLUG, slug):
        raise RuleError("The slug takes lower-case letters, digits, - and _, at most 60 of them.")
    competition.slug = slug
    db.session.add(competition)
    try:
        db.session.flush()
    except IntegrityError:
        db.session.rollback()
        raise ConflictError(f"There is already a competition {slug}.") from None


def add_competition(
    actor: Actor,
    bundle: Bundle,
    slug: str,
    *,
    title: str | None = None,
    owner: User | None = None,
    is_open: bool = False,
    daily_limit: int = 20,
    draft: bool = False,
) -> Competition:
    """Make a competition from a bundle on this host, live at once unless it is a draft."""
    if find_competition(slug):  # before copying gigabytes
        raise ConflictError(f"There is already a competition {slug}.")
    key = store_bundle(bundle)
    try:
        competition = new_competition(actor, slug, title or bundle.manifest.title, owner=owner)
    except RuleError:
        storage().delete(key)
        raise
    competition.is_open, competition.daily_limit = is_open, daily_limit
    new_round(actor, competition, key).opens_at = None if draft else clock.now()
    db.session.commit()
    return competition


def store_bundle(bundle: Bundle, *, move: bool = False) -> str:
    """Check a bundle and put a copy in the store; `move` takes one that lies in the storage's `incoming` folder."""
    bundle.truth()
    present = {path.name for path in bundle.public.iterdir() if path.is_file()}
    if missing := {bundle.manifest.test_file, *(file.name for file in bundle.manifest.files)} - present:
        raise BundleError(f"The bundle's public folder lacks {', '.join(sorted(missing))}.")
    if move:
        return storage().put(bundle.root, "bundles")
    with TemporaryDirectory(dir=storage().incoming) as staging:
        return storage().put(shutil.copytree(bundle.root, Path(staging, "bundle")), "bundles")


def stored_bundle(key: str, *, training: bool = True) -> Bundle:
    """Open a stored bundle. Without `training`, a remote store need not send its largest file."""
    return Bundle.open(storage().path(key, without="" if training else "public/train.*"))


def new_round(
    actor: Actor, competition: Competition, bundle_key: str, name: str = "", *, metric: str = "score"
) -> Round:
    """Add a round, not yet open, on a stored bundle. Empty pages take the bundle's texts. The caller commits."""
    bundle = stored_bundle(bundle_key)
    organize(actor, competition, f"Added a round on the data of {bundle.manifest.title}.")
    number = max((round_.number for round_ in competition.rounds), default=0) + 1
    name = text.line(name or f"Round {number}", "The round's name", 60)
    round_ = Round(number=number, name=name, task=bundle.manifest.task, manifest=_describe(bundle))
    competition.rounds.append(round_)
    texts = page_texts(round_)
    for page in competition.pages:
        page.body = page.body or texts.get(page.slug, "")
    new_scoring(round_, bundle_key, metric, "active")
    rebuild_boards(round_)
    return round_


def page_texts(round_: Round) -> dict[str, str]:
    """Return the texts that a round's bundle offers for the competition's pages, by page."""
    return {"overview": round_.manifest["description"], "evaluation": round_.manifest["evaluation"]}


def public_file_key(round_: Round, name: str) -> str:
    """Return the key of a file that the manifest lists. No other part of a bundle is ever served."""
    if all(file["name"] != name for file in round_.manifest["files"]):
        raise NotFoundError("This competition has no such file.")
    return f"{round_.scoring.bundle_key}/public/{name}"


def _describe(bundle: Bundle) -> dict[str, Any]:
    manifest = asdict(bundle.manifest)
    for file in manifest["files"]:
        file["bytes"] = (bundle.public / file["name"]).stat().st_size
    return manifest
