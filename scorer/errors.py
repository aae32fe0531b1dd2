"""Errors whose text is written for the person who caused them."""

import shlex
import sys


class CaloArenaError(Exception):
    """Shown as a message, never as a traceback."""


class InputError(CaloArenaError, ValueError):
    """A file or option cannot be used. The text may quote that file, so it is for the file's owner alone."""


class SubmissionError(InputError):
    """A submission cannot be scored. The text quotes only the submission and public ids, so participants see it."""


class BundleError(InputError):
    """A folder is not a bundle that this release can open."""


class MissingExtraError(CaloArenaError):
    """A feature needs an optional dependency that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        install = f"{shlex.quote(sys.executable)} -m pip install '.[{extra}]'"  # a bare pip may be another Python's
        super().__init__(f"{feature} needs the '{extra}' extra: in the CaloArena folder, run {install}")


class PluginError(CaloArenaError):
    """A task's code cannot be loaded, or breaks the interface. The text is for its author."""
