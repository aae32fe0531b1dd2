"""Time the energy task: `python -m benchmarks.energy [corruptions] [bootstrap] [commands] [--events N]`."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import CALOARENA, run_parts, time_call, time_process

REPORT_EVENTS = 120_800


def pions(events, seed=0):
    """Draw from the shipped showers, each rescaled a little so that no two are alike."""
    import numpy as np

    from caloarena.data.energy.demo import SHIPPED_PIONS
    from caloarena.data.energy.showers import read_showers

    rng, shipped = np.random.default_rng(seed), read_showers(SHIPPED_PIONS)
    rows, scale = rng.integers(len(shipped), size=events), rng.uniform(0.9, 1.1, events).astype(np.float32)
    return shipped.voxels[rows] * scale[:, None], shipped.labels[rows] * scale


def write_pions(path, events):
    """Write an uncompressed float64 file, whose reading then costs as little as it can."""
    import h5py

    with h5py.File(path, "w") as file:
        showers = file.create_dataset("showers", (events, 533), "f8")
        energies = file.create_dataset("incident_energies", (events, 1), "f8")
        for start in range(0, events, REPORT_EVENTS):
            rows = slice(start, min(start + REPORT_EVENTS, events))
            showers[rows], energies[rows, 0] = pions(rows.stop - start, seed=start)


def corruptions(events):
    import numpy as np

    from benchmarks import energy_reference as reference
    from caloarena.data.energy.corruptions import corrupt
    from caloarena.data.energy.geometry import PIONS

    voxels, rng = pions(events)[0], np.random.default_rng(0)
    corrupt(voxels[:1], PIONS, "mixed")
    floor = time_call(partial(corrupt, voxels, PIONS, "clean"), repeats=5)
    print(f"{events:,} showers; an undamaged copy and its mask take {floor:.3f} s")
    print(f"{'scenario':16}{'ours':>8}{'NumPy by event':>22}{'NumPy vectorised':>22}")
    totals = np.zeros(3)
    for scenario in ("random_dead", "block_dead", "layer_2", "gain_drift", "gaussian_noise", "hot_cells", "mixed", ""):
        times = totals
        if scenario:
            times = np.array(
                [
                    time_call(partial(corrupt, voxels, PIONS, scenario), repeats=5),
                    time_call(partial(reference.corrupt_by_event, voxels, PIONS, scenario, rng), repeats=1),
                    time_call(partial(reference.corrupt_vectorised, voxels, PIONS, scenario, rng)),
                ]
            )
            totals += times
        peers = "".join(f"{peer:12.3f} s {peer / times[0]:6.1f}×" for peer in times[1:])
        print(f"{scenario or 'all seven':16}{times[0]:6.3f} s{peers}")


def bootstrap(events):
    import numpy as np
    import polars as pl

    from benchmarks import energy_reference as reference
    from caloarena.scorer.bootstrap import replicates

    rng = np.random.default_rng(0)
    differences, strata = rng.normal(size=events), rng.integers(15, size=events)
    statistics = pl.DataFrame({"difference": differences, "stratum": strata})
    replicates(statistics.head(10), "difference")
    ours = time_call(lambda: replicates(statistics, "difference"), repeats=5)
    plain = time_call(lambda: reference.paired_bootstrap(differences, strata, rng))
    print(f"1,000 resamples of {events:,} events: ours {ours:.3f} s, NumPy {plain:.3f} s, {plain / ours:.1f}×")


def commands(events):
    """Time whole processes. A child makes the input, so that this one stays small."""
    with tempfile.TemporaryDirectory() as folder:
        showers, bundle, submission = (Path(folder, name) for name in ("pions.hdf5", "bundle", "sum.csv"))
        write = "import sys, benchmarks.energy as b; b.write_pions(sys.argv[1], int(sys.argv[2]))"
        subprocess.run([sys.executable, "-c", write, showers, str(events)], check=True)
        for name, arguments in {
            "prepare": ["prepare", "energy", showers, "--out", bundle],
            "baseline sum": ["baseline", "predict", "sum", bundle / "public/test.hdf5", "--out", submission],
            "score": ["score", submission, "--solution", bundle, "--json"],
        }.items():
            run = time_process([*CALOARENA, *arguments], repeats=1)
            print(f"{name} ({events:,} labelled showers): {run.seconds:.2f} s, {run.peak_gb:.2f} GB")


if __name__ == "__main__":
    run_parts(__doc__, [commands, corruptions, bootstrap], events=REPORT_EVENTS)
