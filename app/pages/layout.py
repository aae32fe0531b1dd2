"""Draw a page inside a competition's frame."""

from typing import Any

from flask import render_template, url_for

from caloarena.app.parameters import round_number
from caloarena.app.rules import discussion
from caloarena.app.rules.viewers import Viewer


def link(viewer: Viewer, endpoint: str, **values: Any) -> str:
    """Link to one of this competition's pages, staying in the round that the reader chose."""
    return url_for(endpoint, **{"slug": viewer.competition.slug, "round": round_number(), **values})


def render(viewer: Viewer, template: str, **context: Any) -> str:
    # A page about something from an earlier round names that round, and its links stay there.
    pinned = {"round": own.number} if (own := context.get("round")) and own is not viewer.find_round() else {}
    frame = {
        "viewer": viewer,
        "competition": viewer.competition,
        "round": viewer.find_round(round_number()),
        "announcement": discussion.latest_announcement(viewer.competition) if viewer.is_insider else None,
        "link": lambda endpoint, **values: link(viewer, endpoint, **pinned | values),
    }
    return render_template(template, **frame | context)
