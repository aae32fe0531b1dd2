"""How templates show Markdown, times and numbers."""

from datetime import datetime
from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup

from caloarena.app import clock

# This preset escapes raw HTML, and the parser drops script links.
_MARKDOWN = MarkdownIt("js-default")


@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    """Render a text that stands under a page's own headings."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.tag == "h1":
            token.tag = "h2"
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return Markup(html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">'))


def moment(value: datetime | str | None) -> Markup:
    """Show a time in UTC, which the page's script rewrites into the reader's zone."""
    iso = value if isinstance(value, str) else clock.iso(value)
    return Markup('<time datetime="{}">{} UTC</time>').format(iso, iso[:16].replace("T", " ")) if iso else Markup("–")


def score(value: float | None, digits: int = 5) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def seconds(start: datetime | None, end: datetime | None) -> str:
    """Show the time from `start` to `end`, or to now."""
    return "–" if start is None else f"{((end or clock.now()) - start).total_seconds():,.1f} s"


FILTERS = {"markdown": markdown, "moment": moment, "score": score, "seconds": seconds}
