"""The true energy and the scenario of each test shower."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.energy import report
from caloarena.scorer.energy.bins import energy_bins, widen
from caloarena.scorer.energy.metrics import LARGE_ERROR, Floats, residuals
from caloarena.scorer.errors import BundleError, InputError, SubmissionError
from caloarena.scorer.figures import Figure
from caloarena.scorer.ids import IdIndex, list_ids, load_array
from caloarena.scorer.tables.columns import Field, Kind, counted, quote
from caloarena.scorer.tables.reader import read_table
from caloarena.scorer.task import Split, Table, Truth
from caloarena.scorer.usage import ALL, IGNORED, SPLIT_NAMES, USAGE, USAGE_NAMES, checked_usage, split_codes

SOLUTION_FILE = "solution.parquet"
MIN_TRUE_GEV, MAX_GEV = 1e-9, 1e12  # within these, no residual overflows
MEV_RATIO = 200
_LOPSIDED = 30  # the ratio of two scenarios' sizes from which the smaller may be a slip of the keyboard

_ENERGY = Field("energy", Kind.FLOAT)
_SOLUTION = (
    Field("id", Kind.ID),
    _ENERGY,
    Field("scenario", Kind.TEXT, required=False),
    Field("layer_voxels", Kind.INTEGER, required=False, nullable=True),
    USAGE,
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EnergyTruth(Truth):
    """`events` holds energy, scenario, layer_voxels and usage (a split code), in the order of the index.

    `typical_energy` tells GeV from MeV. A refusal costs a participant nothing, so a bundle's comes from its
    public files alone: no number of refused submissions says anything about the truth.
    Unless it is `hidden`, whoever scores holds the truth already, and may see figures of few events.
    """

    index: IdIndex
    events: pl.DataFrame
    typical_energy: float
    hidden: bool

    @classmethod
    def from_table(cls, solution: Table, *, typical_energy: float | None = None, hidden: bool = True) -> Self:
        table = _read_solution(solution).sort("id")
        absent = {"scenario": pl.lit("all"), "layer_voxels": pl.lit(0, pl.Int64), "usage": pl.lit(ALL, pl.UInt8)}
        events = table.select(
            "energy", *(name if name in table else default.alias(name) for name, default in absent.items())
        )
        typical_energy = typical_energy or float(np.median(events["energy"].to_numpy()))
        return cls(IdIndex.build(table["id"].to_numpy(), "id"), events, typical_energy, hidden)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / SOLUTION_FILE).is_file():
            raise BundleError(f"The bundle has no {folder.name}/{SOLUTION_FILE}. Prepare it again.")
        return cls.from_table(folder / SOLUTION_FILE, typical_energy=load_array(folder, "typical_energy").item())

    def save(self, folder: Path) -> None:
        self._solution().write_parquet(folder / SOLUTION_FILE)
        np.save(folder / "typical_energy.npy", [self.typical_energy])

    def corrected(self, solution: Table) -> Self:
        """Take the table's energies, and its scenarios and `Usage` where it has them."""
        table = _read_solution(solution)
        order = self.index.align_solution(table.select("id").with_row_index())["index"]
        if self._looks_like_mev(table["energy"].to_numpy()):
            raise InputError("The solution's energies look like MeV. Give them in GeV.")
        events = self.events.with_columns(table.drop("id")[order])
        if "scenario" in table and "layer_voxels" not in table:
            sizes = dict(self.events.select("scenario", "layer_voxels").unique().iter_rows())
            events = events.with_columns(layer_voxels=pl.col("scenario").replace_strict(sizes, default=0))
        return replace(self, events=events)

    def statistics(self, submission: Table) -> pl.DataFrame:
        predicted = self._predictions(submission)
        residual = residuals(self.events["energy"].to_numpy(), predicted)[self._scored["row"].to_numpy()]
        return self._scored.drop("row").with_columns(
            residual=residual, error=np.abs(residual), large_error=(np.abs(residual) > LARGE_ERROR).astype(np.float64)
        )

    def tables(self, submission: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self._solution(), pl.DataFrame({"id": self.index.ids, "energy": self._predictions(submission)})

    def report(self, submission: Table, split: Split) -> list[Figure]:
        statistics = (self._pooled() if split == "all" else self).statistics(submission)
        return report.submission_figures(statistics.filter(pl.col("split") == split))

    def compare(self, submissions: Mapping[str, Table]) -> list[Figure]:
        pooled = self._pooled()
        return report.comparison_figures({team: pooled.statistics(table) for team, table in submissions.items()})

    def _pooled(self) -> Self:
        """Return this truth with its public and private events as one split."""
        usage = pl.when(pl.col("usage") == IGNORED).then("usage").otherwise(ALL).cast(pl.UInt8)
        return replace(self, events=self.events.with_columns(usage=usage), hidden=False)

    def _solution(self) -> pl.DataFrame:
        usage = pl.Series(USAGE_NAMES).gather(self.events["usage"])
        return pl.DataFrame({"id": self.index.ids}).hstack(self.events.drop("usage")).with_columns(Usage=usage)

    @cached_property
    def _scored(self) -> pl.DataFrame:
        """The columns of the statistics that depend on the truth alone, one split after the other."""
        events = self.events.with_row_index("row").with_columns(
            group=pl.col("scenario").rank("dense"),
            bin=energy_bins(self.events["energy"].to_numpy()),
            hidden=self.hidden,
        )
        parts = []
        for (usage,), part in (
            events.filter(pl.col("usage") != IGNORED).sort("usage", "row").group_by("usage", maintain_order=True)
        ):
            # The scenarios share their bins, each a union of finer ones, so no difference of bins is a small one.
            # The bootstrap uses them too: it underestimates the spread in strata of a few events.
            bins = widen(part["bin"].to_numpy())
            wide_bins = widen(bins, part["group"].to_numpy())
            part = part.with_columns(split=pl.lit(SPLIT_NAMES[usage]), bin=bins, wide_bin=wide_bins)
            parts.append(part.with_columns(stratum=np.searchsorted(np.unique(wide_bins), wide_bins)).drop("usage"))
        return pl.concat(parts)

    def _predictions(self, submission: Table) -> Floats:
        predicted: Floats = self.index.read(submission, [_ENERGY])["energy"].to_numpy()
        for fault, rows in (("negative", predicted < 0), (f"above {MAX_GEV:.0e} GeV", predicted > MAX_GEV)):
            if rows.any():
                raise SubmissionError(f"The submission's energy is {fault} {_where(self.index.ids[rows])}.")
        if self._looks_like_mev(predicted):
            raise SubmissionError(
                f"The submission's energies look like MeV: their median is {np.median(predicted):,.0f}. "
                "The showers are in MeV, but submissions are in GeV. Divide by 1000."
            )
        return predicted

    def _looks_like_mev(self, energy: Floats) -> bool:
        return bool(np.median(energy) > MEV_RATIO * self.typical_energy)


def _read_solution(solution: Table) -> pl.DataFrame:
    table = read_table(solution, _SOLUTION)
    impossible = table.filter(~pl.col("energy").is_between(MIN_TRUE_GEV, MAX_GEV))
    if impossible.height:
        where = _where(impossible["id"].to_numpy())
        raise InputError(f"The solution's energy is zero, negative or impossibly large {where}.")
    if "scenario" in table:  # a second spelling would count as one more scenario in the score
        plain = pl.col("scenario").str.normalize("NFKC").str.to_lowercase().str.strip_chars(". ")
        table = table.with_columns(pl.col("scenario").first().over(plain))
        _review_scenarios(table["scenario"])
    if "layer_voxels" in table:
        table = table.with_columns(pl.col("layer_voxels").fill_null(0).clip(0))
    if "Usage" in table:
        table = table.with_columns(usage=checked_usage(split_codes(table["Usage"]))).drop("Usage")
    return table


def _review_scenarios(scenarios: pl.Series) -> None:
    sizes = scenarios.value_counts().sort("count", "scenario")
    (rare, few), (common, many) = sizes.row(0), sizes.row(-1)
    if many > _LOPSIDED * few:
        _log.warning(
            f"Note: The scenario {quote(rare)} has {counted(few, 'shower')}, and counts as much in the score as "
            f"{quote(common)}, with {many:,}. Is it misspelt?"
        )


def _where(ids: NDArray[np.int64]) -> str:
    return f"in {counted(len(ids), 'row')} (id {list_ids(ids)})"
