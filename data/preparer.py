"""The interface behind which every task's data is prepared."""

import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from caloarena.scorer.bundle import Bundle, Manifest
from caloarena.scorer.errors import InputError, PluginError
from caloarena.scorer.figures import EventDisplay
from caloarena.scorer.plugins import load_plugin
from caloarena.scorer.task import get_task

ENTRY_POINTS = "caloarena.preparers"
# The fields of `Sources` that hold files, and what messages call them.
_INPUTS = {
    "labelled": "labelled files",
    "train": "--train",
    "test": "--test",
    "solution": "--solution",
    "geometry": "--geometry",
}


class Progress:
    """Where long work says how far it is. This one stays silent; the command line and the worker subclass it."""

    def update(self, stage: str, done: int, total: int) -> None:
        """Say that `done` of this stage's `total` steps are finished."""

    def note(self, message: str) -> None:
        """Tell the user something that they should know about their data."""


@dataclass(frozen=True)
class Option:
    """A setting of one task, offered as `--name` on the command line and as a field in the browser."""

    name: str
    type: type[int] | type[float] | type[str]
    help: str
    default: int | float | str | None = None
    multiple: bool = False  # the value is then a tuple


@dataclass(frozen=True)
class Sources:
    """An organizer's files: `labelled` to be split, or `train` and `test`, the latter labelled or with `solution`."""

    labelled: Sequence[Path] = ()
    train: Sequence[Path] = ()
    test: Sequence[Path] = ()
    solution: Sequence[Path] = ()
    geometry: Path | None = None
    test_fraction: float | None = None
    public_fraction: float = 0.5
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Draft:
    """A bundle in the making: two empty folders, scratch space, and the secret behind every random choice."""

    public: Path
    private: Path
    scratch: Path
    seed: int
    progress: Progress


class Preparer(ABC):
    """How one task's bundles are made. Importing a preparer loads no numeric library."""

    summary: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]] = ("labelled",)  # the files in `Sources` that it takes; others are refused
    options: ClassVar[tuple[Option, ...]] = ()

    @abstractmethod
    def write(self, sources: Sources, draft: Draft) -> Manifest:
        """Fill the draft from an organizer's files. `sources.options` holds every declared option."""

    def write_demo(self, draft: Draft) -> Manifest | None:
        """Fill the draft from data that ships with the task, if any does."""
        return None

    def training_event(self, bundle: Bundle, index: int) -> EventDisplay | None:
        """Draw the index-th event of `train_sample`, wrapping around, with its truth. It reads `public/` only."""
        return None


@cache
def get_preparer(task: str) -> Preparer:
    preparer: Preparer = load_plugin(ENTRY_POINTS, task, Preparer)
    return preparer


def prepare(
    task: str, sources: Sources, out: str | Path, *, seed: int | None = None, progress: Progress | None = None
) -> Bundle:
    """Make a bundle. Without a seed, a secret one is drawn and kept in `private/`."""
    preparer = get_preparer(task)
    get_task(task)  # without it, the bundle would be of no use
    _check_sources(task, sources)
    defaults = {option.name: () if option.multiple else option.default for option in preparer.options}
    if unknown := sources.options.keys() - defaults.keys():
        raise InputError(f"The {task} task has no option {', '.join(sorted(unknown))}.")
    sources = replace(sources, options=defaults | dict(sources.options))
    _build(task, lambda draft: preparer.write(sources, draft), Path(out), seed, progress)
    return Bundle.open(out)


def prepare_demo(
    task: str, out: str | Path, *, seed: int | None = None, progress: Progress | None = None
) -> Bundle | None:
    """Make a practice bundle from the data that ships with a task, or return None where none does."""
    return Bundle.open(out) if _build(task, get_preparer(task).write_demo, Path(out), seed, progress) else None


def _check_sources(task: str, sources: Sources) -> None:
    inputs = get_preparer(task).inputs
    for name, label in _INPUTS.items():
        if getattr(sources, name) and name not in inputs:
            raise InputError(f"The {task} task takes no {label}, only {', '.join(_INPUTS[taken] for taken in inputs)}.")
    if sources.labelled and (sources.train or sources.test or sources.solution):
        raise InputError("Give either labelled files to be split, or --train and --test files, not both.")
    if not sources.labelled and not sources.test:
        raise InputError(f"Give labelled files to be split{', or --test files' if 'test' in inputs else ''}.")
    if sources.test and sources.test_fraction is not None:
        raise InputError("The test fraction applies only to labelled files that are still to be split.")
    for name, fraction in (("test", sources.test_fraction), ("public", sources.public_fraction)):
        if fraction is not None and not 0 < fraction < 1:
            raise InputError(f"The {name} fraction must lie between 0 and 1, not {fraction}.")


def _build(
    task: str, write: Callable[[Draft], Manifest | None], out: Path, seed: int | None, progress: Progress | None
) -> bool:
    """Work beside `out` and rename at the end, so that a failure leaves no half bundle."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose a new folder, or remove it.")
    if seed is not None and seed < 0:
        raise InputError("The seed cannot be negative.")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as work:
        root = Path(work, "bundle")
        seed = secrets.randbits(128) if seed is None else seed
        draft = Draft(root / "public", root / "private", Path(work, "scratch"), seed, progress or Progress())
        for folder in (draft.public, draft.private, draft.scratch):
            folder.mkdir(parents=True)
        manifest = write(draft)
        if manifest is None:
            return False
        (draft.private / "seed.txt").write_text(f"{seed}\n")
        manifest.write(root)
        _check_bundle(task, Bundle(root, manifest))
        root.replace(out)
    return True


def _check_bundle(task: str, bundle: Bundle) -> None:
    """Find a new preparer's slips now, and not at the first submission."""
    if bundle.manifest.task != task:
        raise PluginError(f"The {task} preparer's manifest names another task, {bundle.manifest.task!r}.")
    listed = [file.name for file in bundle.manifest.files]
    if bundle.manifest.test_file not in listed or not any(name.startswith("sample_submission.") for name in listed):
        raise PluginError(f"The {task} preparer's files must include its test_file and a sample_submission.")
    if absent := [name for name in listed if not (bundle.public / name).is_file()]:
        raise PluginError(f"The {task} preparer lists {', '.join(absent)}, but wrote no such public file.")
    try:
        bundle.truth()
    except OSError as error:
        raise PluginError(f"The {task} task cannot open the truth that its preparer wrote: {error}") from error
