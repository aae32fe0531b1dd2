"""The pages that organizers write: the overview, the evaluation, the rules, and any others."""

import re

from caloarena.app.database import db
from caloarena.app.models import Competition, Page
from caloarena.app.rules import competitions, text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import NotFoundError, RuleError

LONGEST_PAGE = 100_000
FIXED_PAGES = ("overview", "evaluation", "rules")


def get_page(competition: Competition, slug: str) -> Page:
    for page in competition.pages:
        if page.slug == slug:
            return page
    raise NotFoundError("This competition has no such page.")


def save_page(actor: Actor, competition: Competition, slug: str, title: str | None, body: str) -> None:
    """Replace a Markdown page, or add it."""
    if not re.fullmatch(competitions.SLUG, slug):
        raise RuleError("A page's name takes lower-case letters, digits, - and _.")
    organize(actor, competition, f"Edited the page {slug}.")
    page = next((page for page in competition.pages if page.slug == slug), None)
    title = text.line(title or (page.title if page else slug.capitalize()), "The title", 60)
    body = text.bounded(body, "The page", LONGEST_PAGE, required=False)
    if page is None:
        competition.pages.append(page := Page(slug=slug))
    page.title, page.body = title, body
    db.session.commit()


def delete_page(actor: Actor, competition: Competition, slug: str) -> None:
    if slug in FIXED_PAGES:
        raise RuleError("Every competition keeps its overview, evaluation and rules.")
    organize(actor, competition, f"Deleted the page {slug}.")
    competition.pages.remove(get_page(competition, slug))
    db.session.commit()
