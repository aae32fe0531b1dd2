"""Figures as one HTML file that needs no server and no network."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup


@cache
def static_files() -> dict[str, Traversable]:
    """Return our styles and scripts by name, and Plotly's script from its Python package."""
    own = {file.name: file for file in files("caloarena.templates").joinpath("static").iterdir()}
    return own | {"plotly.min.js": files("plotly").joinpath("package_data", "plotly.min.js")}


def render_figures(
    title: str, figures: Sequence[Mapping[str, Any]], *, displays: Sequence[Mapping[str, Any]] = (), note: str = ""
) -> str:
    """Draw `Figure`s and `EventDisplay`s, given as dictionaries."""
    environment = Environment(loader=PackageLoader("caloarena.templates", ""), autoescape=True)
    return environment.get_template("standalone.html").render(
        title=title,
        note=note,
        figures=figures,
        displays=displays,
        inline=lambda name: Markup(static_files()[name].read_text(encoding="utf-8")),
    )
