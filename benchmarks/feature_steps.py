"""The steps of `benchmarks.features` that hold data. Each is a process of its own, so the timed ones start small."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.timing import time_call


def write_input(task, events):
    """Write `labelled`: other seeds than any that the code was developed on."""
    if task == "energy":
        from benchmarks.energy import write_pions

        write_pions("labelled", int(events))
    else:
        import numpy as np
        import polars as pl

        from caloarena.data.library.showers import ShowerLibrary
        from caloarena.data.overlay import overlay_batches

        batches = overlay_batches(ShowerLibrary.shipped(), int(events), np.random.default_rng(90210))
        pl.concat(map(pl.from_pandas, batches)).write_parquet("labelled")


def write_embeddings():
    """Write `embeddings.parquet`: the positions, hidden among 61 channels of noise."""
    import numpy as np
    import polars as pl

    hits = pl.read_parquet("bundle/public/test.parquet")
    vectors = np.random.default_rng(0).standard_normal((hits.height, 64), np.float32)
    vectors[:, :3] = hits.select("posx", "posy", "posz").to_numpy()
    table = pl.DataFrame(vectors, [f"e{channel}" for channel in range(64)])
    table.insert_column(0, hits["uniqueID"]).write_parquet("embeddings.parquet")


def copy(*paths):
    """The floor of a transfer: copy the files, and wait for the disk."""
    for path in paths:
        with Path(shutil.copyfile(path, "copied.bin")).open("rb") as file:
            os.fsync(file.fileno())


def read(*paths):
    """The floor: parse the inputs with the quickest library, and do nothing else."""
    import h5py
    import polars as pl

    for path in paths:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                file["showers"][:]
        else:
            (pl.read_csv if path.endswith(".csv") else pl.read_parquet)(path)


def prepare(task):
    from caloarena.data import preparer

    shutil.rmtree("again", ignore_errors=True)
    preparer.prepare(task, preparer.Sources(labelled=[Path("labelled")], test_fraction=0.5), "again")


def score(submission="answer.csv"):
    from caloarena.scorer import scoring

    scoring.score(submission, "bundle")


def report():
    from caloarena.cli.report_file import render_report

    render_report(Path("answer.csv"), Path("bundle"), task=None, events=[0], seconds=None)


def probe(events):
    from caloarena.data.continuation import probe

    probe.probe([Path("labelled")], max_events=int(events))


def predict(name, test_file):
    from caloarena.baselines.registry import get_entry

    for _ in get_entry(name).load().predict_file(Path(test_file)):
        pass


def simulate():
    from caloarena.data.geant4 import forward, simulate

    Path("again.parquet").unlink(missing_ok=True)
    simulate.simulate(forward.Forward(), int(Path("showers").read_text()), "again.parquet", seed=1)


def submit():
    from caloarena.cli.client import Client

    Client(progress=False).submit(Path.cwd().name, "answer.csv", wait=True)


def download():
    from caloarena.cli.client import Client

    shutil.rmtree("fetched", ignore_errors=True)
    Client(progress=False).download(Path.cwd().name, folder="fetched")


def timed(warm_up_folder, step, *arguments):
    """Print a step's time as a notebook's user meets it: after a first, small call has loaded the libraries."""
    folder = Path.cwd()
    os.chdir(warm_up_folder)
    globals()[step](*arguments)
    os.chdir(folder)
    print(time_call(lambda: globals()[step](*arguments), repeats=1))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
