"""Find baselines by name. Each task lists its own in `baselines/<task>/catalog.py`, which loads no numeric library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from caloarena.scorer.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    from caloarena.baselines.base import Baseline

PACKAGE = "caloarena.baselines"
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Entry:
    """A named baseline: a class, given as "module:Class" inside the task's package, and settings for it.

    `seconds` is roughly how long the demo's test set takes, which orders the list. `needs` names the modules that it
    needs from the `baselines` extra. A `trained` baseline ships its model as `models/<name>.safetensors`.
    """

    name: str
    summary: str
    target: str
    seconds: float
    settings: Mapping[str, Any] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    trained: bool = False
    benchmark: bool = True
    task: str = ""

    @property
    def missing_extra(self) -> MissingExtraError | None:
        if all(map(find_spec, self.needs)):
            return None
        return MissingExtraError(f"The {self.name} baseline", "baselines")

    @property
    def shipped_model(self) -> Path:
        return Path(str(files(f"{PACKAGE}.{self.task}") / "models" / f"{self.name}.safetensors"))

    def create(self, **settings: Any) -> Baseline:
        """Return the baseline untrained."""
        if error := self.missing_extra:
            raise error
        baseline: Baseline = resolve_name(f"{PACKAGE}.{self.task}.{self.target}")(**self.settings)
        return self.configure(baseline, settings)

    def load(self, model: str | Path | None = None, **settings: Any) -> Baseline:
        """Return the baseline ready to predict, with a model file or the one that ships."""
        from caloarena.baselines.model_file import read_model

        if model is None and not self.trained:
            return self.create(**settings)
        saved = read_model(Path(model or self.shipped_model))
        if saved.baseline != self.name:
            raise InputError(f"{model} is a model of the baseline {saved.baseline!r}, not of {self.name!r}.")
        baseline = self.create(**saved.settings | settings)
        baseline.weights, baseline.report = saved.weights, saved.report
        return baseline

    def save(self, baseline: Baseline, path: str | Path) -> None:
        from caloarena.baselines.model_file import Model, write_model

        write_model(Model(self.name, baseline.settings(), baseline.report, baseline.weights), Path(path))

    def configure(self, baseline: Baseline, settings: Mapping[str, Any]) -> Baseline:
        """Return a copy with other settings. Text, as the command line gives it, is converted."""
        known = baseline.settings()
        changes = {name: settings[name] for name in ("device", "progress") if name in settings}
        for name in settings.keys() - changes.keys():
            if name not in known:
                raise InputError(f"{self.name} has no setting {name!r}. Choose from: {', '.join(known)}.")
            changes[name] = _convert(name, settings[name], type(known[name]))
        if not 0 <= changes.get("seed", 0) < 2**32:
            raise InputError(f"The seed must lie between 0 and {2**32 - 1}.")
        return replace(baseline, **changes)


@cache
def entries() -> tuple[Entry, ...]:
    """List every task's baselines, the quickest first."""
    tasks = sorted(folder.name for folder in files(PACKAGE).iterdir() if (folder / "catalog.py").is_file())
    found = [
        replace(entry, task=task) for task in tasks for entry in import_module(f"{PACKAGE}.{task}.catalog").ENTRIES
    ]
    return tuple(sorted(found, key=lambda entry: entry.seconds))


def unavailable(among: Iterable[Entry]) -> MissingExtraError | None:
    """Name, in one message, those of these baselines that cannot run here."""
    names = sorted(entry.name for entry in among if entry.missing_extra)
    return MissingExtraError(f"Each of {', '.join(names)}", "baselines") if names else None


def get_entry(name: str) -> Entry:
    for entry in entries():
        if entry.name == name.lower():
            return entry
    names = ", ".join(sorted(entry.name for entry in entries()))
    raise InputError(f"There is no baseline {name!r}. Choose from: {names}.")


def _convert(name: str, value: Any, kind: type) -> Any:
    if kind not in _KINDS:
        return value
    try:
        return {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError) as error:
        raise InputError(f"The setting {name} must be {_KINDS[kind]}, not {value!r}.") from error
