"""Write an energy bundle: clean training showers, and test showers that are each damaged in one way."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.data.energy import manifest
from caloarena.data.energy.corruptions import check_scenarios, corrupt_each, default_scenarios, layer_failures
from caloarena.data.energy.demo import SHIPPED_PIONS, holds_shipped_pions, is_reserved
from caloarena.data.energy.geometry import PIONS, Geometry
from caloarena.data.energy.showers import MEV_PER_GEV, ShowerWriter, batch_rows, common_geometry, read_showers
from caloarena.data.energy.split import Energies, Rows, choose_public, deal, distinct, stratified_split
from caloarena.data.energy.spool import Spool
from caloarena.data.leaderboards import review_leaderboards
from caloarena.data.preparer import Draft, Sources
from caloarena.scorer.bundle import Manifest
from caloarena.scorer.energy.bins import discrete_energies
from caloarena.scorer.energy.truth import EnergyTruth
from caloarena.scorer.errors import InputError
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN
from caloarena.scorer.tables.columns import counted

TEST_FRACTION = 0.2
SAMPLE_EVENTS = 500
_IMPOSSIBLE_RESPONSE = 30


def write_bundle(sources: Sources, draft: Draft) -> Manifest:
    if sources.test and not sources.train:
        raise InputError("Give --train files beside --test, or give labelled files to be split.")
    paths = [*sources.labelled, *sources.train, *sources.test]
    geometry = common_geometry(paths, sources.geometry, particle=sources.options["particle"])
    names = [name.strip().lower() for given in sources.options["scenario"] for name in given.split(",")]
    scenarios = list(dict.fromkeys(names)) or default_scenarios(geometry)
    check_scenarios(scenarios, geometry)
    with _spooled(paths, draft) as spool:
        _review(spool, draft)
        train, test = _split(spool, sources, draft)
        return _write(spool, train, test, geometry, scenarios, sources.public_fraction, draft)


def write_demo(draft: Draft) -> Manifest:
    reserved = is_reserved(read_showers(SHIPPED_PIONS, labelled=True))
    with _spooled([SHIPPED_PIONS], draft) as spool:
        train, test = np.flatnonzero(~reserved), np.flatnonzero(reserved)
        written = _write(spool, train, test, PIONS, default_scenarios(PIONS), Sources().public_fraction, draft)
    return replace(written, title=manifest.DEMO_TITLE, description=written.description + manifest.DEMO_NOTE)


@contextmanager
def _spooled(paths: Sequence[Path], draft: Draft) -> Iterator[Spool]:
    with (draft.scratch / "showers").open("w+b") as scratch:
        yield Spool(paths, scratch, draft)


def _review(spool: Spool, draft: Draft) -> None:
    """Tell the organizer about data that would make a poor competition."""
    if np.median(spool.deposited / spool.incident) > _IMPOSSIBLE_RESPONSE:
        raise InputError("The showers hold far more energy than their particles. Give incident_energies in MeV too.")
    if (energies := discrete_energies(spool.incident)) is not None:
        draft.progress.note(
            f"The showers have few distinct true energies ({len(energies)}), so snapping to the nearest one will beat "
            "honest regression. If these are CaloChallenge's files, their labels are public too. For a real contest, "
            "make continuous energies with `caloarena simulate barrel`."
        )
    elif holds_shipped_pions(spool.incident):
        draft.progress.note(
            "Many of these showers ship with CaloArena: anyone can look up their energies, and the shipped models "
            "have trained on most. Use this bundle for practice only."
        )


def _split(spool: Spool, sources: Sources, draft: Draft) -> tuple[Rows, Rows]:
    rows = np.arange(len(spool.keys))
    if sources.labelled:
        kept = distinct(rows, spool.keys, spool.incident)
        rng = np.random.default_rng([draft.seed, 1])
        train, test = stratified_split(kept, spool.incident / MEV_PER_GEV, sources.test_fraction or TEST_FRACTION, rng)
        seen = 0
    else:
        sides = np.split(rows, [sum(spool.file_events[: len(sources.train)])])
        train, test = (distinct(side, spool.keys, spool.incident) for side in sides)
        leaked = np.isin(spool.keys[test], spool.keys[train])
        test, seen = test[~leaked], int(leaked.sum())
        if seen > len(test):
            raise InputError(f"{seen:,} test showers are also in the training files. Give files of other showers.")
        if seen:
            draft.progress.note(f"{seen:,} test showers are also in the training files, so they are not tested.")
    if repeats := len(rows) - len(train) - len(test) - seen:
        draft.progress.note(f"{repeats:,} showers are exact copies of others, and are left out.")
    return train, test


def _write(
    spool: Spool,
    train: Rows,
    test: Rows,
    geometry: Geometry,
    scenarios: list[str],
    public_fraction: float,
    draft: Draft,
) -> Manifest:
    rng = np.random.default_rng([draft.seed, 2])
    energy = spool.incident / MEV_PER_GEV
    _check_sizes(len(train), len(test), len(scenarios), public_fraction, draft)
    train = rng.permutation(train)
    test, scenario = deal(test, spool.deposited, len(scenarios), rng)
    public = choose_public(energy[test], scenario, public_fraction, np.random.default_rng([draft.seed, 3]))
    review_leaderboards(int(public.sum()), int((~public).sum()), draft.progress)
    sample = train[: min(SAMPLE_EVENTS, batch_rows(geometry.voxels))]

    for name, rows in ((manifest.TRAIN_SAMPLE, sample), (manifest.TRAIN, train)):
        with ShowerWriter(draft.public / name, geometry) as writer:
            for place, voxels in spool.batches(rows):
                writer.append(incident_energies=spool.incident[rows[place], None], showers=voxels)
                if name == manifest.TRAIN:
                    draft.progress.update("Writing training showers", place.stop, len(rows))

    ids, deposited = np.arange(len(test)), np.empty(len(test))
    with ShowerWriter(draft.public / manifest.TEST, geometry) as writer:
        for place, voxels in spool.batches(test):
            damaged, mask = corrupt_each(voxels, geometry, scenarios, scenario[place], seed=rng)
            writer.append(id=ids[place], showers=damaged, mask=mask.view(np.uint8))
            deposited[place] = damaged.sum(axis=1)
            draft.progress.update("Damaging test showers", place.stop, len(test))

    typical_energy = _typical_energy(deposited, spool.deposited[train], energy[train])
    (draft.public / manifest.BINNING).write_text(geometry.to_xml(), encoding="utf-8")
    pl.DataFrame({"id": ids}).with_columns(energy=typical_energy).write_csv(draft.public / manifest.SAMPLE_SUBMISSION)

    sizes = dict(zip(layer_failures(geometry), (layer.voxels for layer in geometry.layers), strict=True))
    solution = {
        "id": ids,
        "energy": energy[test],
        "scenario": pl.Series(scenarios).gather(scenario),
        "layer_voxels": np.array([sizes.get(name, 0) for name in scenarios])[scenario],
        "Usage": pl.Series(["Private", "Public"]).gather(public.astype(np.int64)),
    }
    EnergyTruth.from_table(pl.DataFrame(solution), typical_energy=typical_energy).save(draft.private)
    return manifest.describe(geometry, scenarios, train=len(train), sample=len(sample), test=len(test))


def _typical_energy(test_deposits: Energies, train_deposits: Energies, train_energy: Energies) -> float:
    """Estimate the test showers' median energy in GeV, from what the public files hold."""
    scale = np.median(train_deposits / train_energy)
    estimate = np.median(test_deposits) / scale if scale > 0 else 0
    return float(f"{estimate or np.median(train_energy):.3g}")


def _check_sizes(train: int, test: int, scenarios: int, public_fraction: float, draft: Draft) -> None:
    if not train:
        raise InputError("No shower is left for training. Lower --test-fraction, or give more showers.")
    needed = math.ceil(1 / min(public_fraction, 1 - public_fraction))
    if test < needed:
        raise InputError(
            f"There would be {counted(test, 'test shower')}, and two leaderboards need {needed:,}. "
            "Give more showers, or raise --test-fraction."
        )
    advice = "Give more showers, or choose fewer scenarios with --scenario."
    if test < scenarios * needed:
        draft.progress.note(f"With {test:,} test showers, a leaderboard lacks some scenarios. {advice}")
    elif int(test // scenarios * public_fraction) < MIN_EVENTS_PER_BIN:
        draft.progress.note(
            f"With {test:,} test showers, a scenario has fewer than {MIN_EVENTS_PER_BIN} public ones, so participants "
            f"will see no figures by scenario. {advice}"
        )
