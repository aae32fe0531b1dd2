"""Simulate showers on all cores and write them as they come."""

import multiprocessing
import os
import secrets
import signal
import threading
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from caloarena.data.geant4.datasets import geant4_environment
from caloarena.data.geant4.detector import Detector, Rows
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import CaloArenaError, InputError
from caloarena.scorer.jit import core_count

if TYPE_CHECKING:
    from caloarena.data.geant4.engine import Engine

SHOWERS_PER_WRITE = 1000
MAX_SHOWERS = 2_000_000
STAGE = "Simulating showers"


def simulate(
    detector: Detector,
    showers: int,
    out: str | Path,
    *,
    seed: int | None = None,
    jobs: int | None = None,
    datasets: Path | None = None,
    progress: Progress | None = None,
) -> int:
    """Write showers to a new file, and return the seed, which is drawn in secret if none is given.

    A shower depends on the seed and its number alone, whatever the number of `jobs`. If the run is cut short, the
    file keeps the showers that were finished. Workers are spawned, so a script needs its `__main__` guard.
    """
    out, progress = Path(out), progress or Progress()
    if not 1 <= showers <= MAX_SHOWERS:
        raise InputError(f"A file takes 1 to {MAX_SHOWERS:,} showers, not {showers:,}.")
    if seed is not None and seed < 0:
        raise InputError("The seed cannot be negative.")
    if out.exists():
        raise InputError(f"{out} already exists. Choose a new name, or remove it.")
    environment = geant4_environment(datasets)
    seed = secrets.randbits(128) if seed is None else seed
    out.parent.mkdir(parents=True, exist_ok=True)

    done = 0
    pending: list[Rows] = []
    results = _run(detector, showers, seed, min(jobs or core_count(), showers), environment)
    try:
        with detector.writer(out) as write, closing(results):
            progress.update(STAGE, 0, showers)
            try:
                for done, rows in enumerate(results, start=1):
                    pending.append(rows)
                    if len(pending) == SHOWERS_PER_WRITE:
                        batch, pending = _joined(pending), []
                        write(batch)
                    progress.update(STAGE, done, showers)
            finally:
                if pending:
                    write(_joined(pending))
    except (KeyboardInterrupt, CaloArenaError):
        if done:
            progress.note(f"The {done:,} showers that were finished are in {out}.")
        else:
            out.unlink()
        raise
    return seed


def _joined(showers: list[Rows]) -> Rows:
    return {name: np.concatenate([rows[name] for rows in showers]) for name in showers[0]}


def _run(
    detector: Detector, showers: int, seed: int, jobs: int, environment: dict[str, str]
) -> Generator[Rows, None, None]:
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (environment, detector))
    try:
        # Longer chunks keep the queue of a large run small; short ones keep a small run's cores busy.
        yield from pool.map(partial(_one_shower, seed), range(showers), chunksize=1 + showers // 20_000)
    except BrokenExecutor as error:
        raise CaloArenaError("Geant4 stopped, for the reason above or for lack of memory.") from error
    finally:
        pool.shutdown(cancel_futures=True)


_worker: "tuple[Detector, Engine]"


def _start_worker(environment: dict[str, str], detector: Detector) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interruption means
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Geant4's banner and tables; its errors still show
    from caloarena.data.geant4.engine import Engine

    _worker = detector, Engine(detector)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _one_shower(seed: int, number: int) -> Rows:
    detector, engine = _worker
    rng = np.random.default_rng([number, seed])
    primary = detector.draw_primary(rng)
    return detector.digitize(number, primary, engine.shoot(primary, rng))
