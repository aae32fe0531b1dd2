"""Find tasks by name through package entry points, so that another package can add one."""

import traceback
from importlib.metadata import entry_points
from typing import Any

from caloarena.scorer.errors import InputError, PluginError


def plugin_names(group: str) -> list[str]:
    """List a group's names without importing their code."""
    return sorted(entry_points(group=group).names)


def load_plugin(group: str, name: str, interface: type) -> Any:
    """Make an instance of the class that is registered under this name, with every attribute of the interface."""
    if (entry := next(iter(entry_points(group=group, name=name)), None)) is None:
        raise InputError(
            f"There is no task {name!r}. Choose from: {', '.join(plugin_names(group))}. "
            f"Or install its package, which needs an entry point in {group}."
        )
    failure = f"The {name} task cannot be loaded from {entry.value}"
    try:
        plugin = entry.load()()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({frame.filename}, line {frame.lineno})" for frame in frames if frame.name == "<module>"]
        raise PluginError(f"{failure}. {type(error).__name__}: {error}{''.join(places[:1])}") from error
    if missing := [attribute for attribute in interface.__annotations__ if not hasattr(plugin, attribute)]:
        raise PluginError(f"{failure}, which lacks {', '.join(missing)}.")
    return plugin
