"""Find tasks by name through package entry points, so that another package can add one."""

from importlib.metadata import entry_points
from typing import Any

from caloarena.scorer.errors import InputError


def plugin_names(group: str) -> list[str]:
    """List a group's names without importing their code."""
    return sorted(entry_points(group=group).names)


def load_plugin(group: str, name: str) -> Any:
    """Make an instance of the class that is registered under this name."""
    for entry in entry_points(group=group, name=name):
        return entry.load()()
    raise InputError(f"There is no task {name!r}. Choose from: {', '.join(plugin_names(group))}.")
