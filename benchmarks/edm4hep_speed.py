"""Time the EDM4hep reader beside its floor, which is uproot reading the same collections.

python -m benchmarks.edm4hep_speed --events 200 2000
"""

import argparse
import tempfile
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from benchmarks.timing import time_call
from caloarena.cli.output import print_table
from caloarena.data.edm4hep import read_root_hits
from tests.support.root_files import Event, write_edm4hep

HITS_PER_EVENT = 5000
EVENTS_PER_CLUSTER = 100


def write_events(path: Path, events: int) -> None:
    """Repeat one event of a CLD event's size, in which links come in no order."""
    rng = np.random.default_rng(0)
    event = Event()
    for particle, layer, at in zip(
        *(rng.integers(40, size=(2, HITS_PER_EVENT)).tolist()), rng.normal(size=(HITS_PER_EVENT, 3)), strict=True
    ):
        event.calorimeter_hit([(particle, 1.0)], layer=layer, at=at, collection=("ECAL", "HCAL")[layer > 35])
    order = rng.permutation(HITS_PER_EVENT)
    for name in ("Truth", "_Truth_from", "_Truth_to"):
        event.collections[name] = [event.collections[name][place] for place in order]
    write_edm4hep(path, [event])
    with uproot.open(path) as one:
        trees = {name: one[name].arrays() for name in ("events", "podio_metadata", "metadata")}
    cluster = ak.to_packed(trees.pop("events")[np.zeros(EVENTS_PER_CLUSTER, int)])
    with uproot.recreate(path) as file:
        for name, arrays in trees.items():
            file.mkrntuple(name, arrays)
        tree = file.mkrntuple("events", cluster)
        for _ in range(1, events // EVENTS_PER_CLUSTER):
            tree.extend(cluster)


def measure(path: Path) -> list[object]:
    def floor() -> None:
        with uproot.open(path) as file:
            for _ in file["events"].iterate(step_size=2 * EVENTS_PER_CLUSTER):
                pass

    hits = sum(map(len, read_root_hits(path)))
    return [hits, time_call(lambda: sum(map(len, read_root_hits(path)))), time_call(floor)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, nargs="+", default=[200, 2000], help="multiples of 100")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for events in parser.parse_args().events:
            write_events(path := Path(folder, f"{events}.root"), events)
            rows.append([events, *measure(path)])
    print_table(["events", "hits", "reader (s)", "uproot alone (s)"], rows)


if __name__ == "__main__":
    main()
