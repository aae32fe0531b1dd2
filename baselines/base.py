"""The interface that every baseline has: `fit` and `predict` on pandas frames."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
from numpy.typing import NDArray

from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError


@dataclass(kw_only=True, eq=False)
class Baseline(ABC):
    """A reference solution. The fields that a subclass adds are its settings: numbers, text or booleans.

    `fit` keeps all that it learns in `weights`, and any figures worth showing in `report`. Those two and the
    settings are what a model file holds.
    """

    seed: int = 0
    device: str = field(default="auto", repr=False)
    progress: Progress = field(default_factory=Progress, repr=False)
    weights: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    resumable: ClassVar[bool] = False  # does `fit` go on from the weights that it finds?

    @abstractmethod
    def fit(self, train: pd.DataFrame) -> Self:
        """Learn from labelled rows."""

    @abstractmethod
    def predict(self, test: pd.DataFrame) -> pd.DataFrame:
        """Return the submission for these rows."""

    @abstractmethod
    def fit_files(self, paths: Sequence[Path]) -> Self:
        """Learn from labelled files."""

    @abstractmethod
    def predict_file(self, path: Path) -> Iterator[pd.DataFrame]:
        """Yield the submission for a test file piece by piece, so that memory does not grow with the file."""

    @abstractmethod
    def evaluate_file(self, path: Path) -> dict[str, Any]:
        """Predict on a labelled file, and return the task's metrics."""

    def settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.repr}

    def require_positive(self, *names: str, or_zero: bool = False) -> None:
        """Check settings, in `__post_init__`."""
        for name in names:
            value = getattr(self, name)
            if not (0 < value < math.inf or (or_zero and value == 0)):
                raise InputError(f"The setting {name} must be {'0 or more' if or_zero else 'positive'}, not {value}.")

    def require_choice(self, name: str, choices: Collection[str], *, several: bool = False) -> None:
        """Check a setting that names a choice, or `several` joined by commas."""
        value = getattr(self, name)
        if not all(part in choices for part in (value.split(",") if several else [value])):
            raise InputError(f"The setting {name} cannot be {value!r}. Choose from: {', '.join(choices)}.")
