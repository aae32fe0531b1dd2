"""The clustering task's preparer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from caloarena.data.hit_options import HIT_OPTIONS
from caloarena.data.preparer import Draft, Option, Preparer, Sources
from caloarena.scorer.bundle import Bundle, Manifest, PublicFile

if TYPE_CHECKING:
    from caloarena.scorer.figures import EventDisplay

DEMO_TEST_EVENTS, DEMO_TRAINING_EVENTS = 200, 400

_DESCRIPTION = """\
A hadron that enters a calorimeter starts a shower, which leaves energy in a few hundred cells. An event holds many
showers, and near the beam they overlap.

**Group each event's hits by the particle that made them.** You are not told how many particles there are. Every hit
has an energy and a position; in the training events, `clusterID` also says which particle left the most energy in it.
"""

_PRACTICE = """
This is practice data. Its events are sums of Geant4 showers in a simplified forward calorimeter, and anyone who has
CaloArena has those showers. The test events use showers that no training event and no shipped model has seen.
"""

_EVALUATION = """\
The score is the **energy-weighted V-score, averaged over events**, from 0 to 1. Higher is better.

In each event, hits count in proportion to their energy. *Homogeneity* is 1 when no cluster mixes particles, and
*completeness* is 1 when no particle is split between clusters. V is their harmonic mean. With equal weights it is
scikit-learn's `v_measure_score`. The *pooled* V-score takes all events together; it flatters every method, and is shown
only for comparison with the 2023 ePIC competition.

Submit one row for each hit of `test.parquet`, in any order:

```
uniqueID,clusterID
0,3
1,3
2,0
```

A label is any integer or text, and has meaning only within its event; -1 is a label like any other. CSV, TSV and
Parquet are accepted, plain, gzipped or zipped. Keep `uniqueID` out of spreadsheets and float columns, which round it.
"""


class ClusteringPreparer(Preparer):
    summary = "Group calorimeter hits by the particle that made them."
    inputs = ("labelled", "train", "test", "solution")
    options = (
        *HIT_OPTIONS,
        Option("train_events", int, "For shower libraries: how many training events to overlay.", default=5000),
        Option("test_events", int, "For shower libraries: how many test events to overlay.", default=1000),
    )

    def write(self, sources: Sources, draft: Draft) -> Manifest:
        from caloarena.data.clustering.writer import BundleWriter
        from caloarena.data.library.sources import overlay_libraries

        events = {name: sources.options[name] for name in ("train_events", "test_events")}
        return _manifest(BundleWriter(draft, overlay_libraries(sources, draft, **events)).write(), _DESCRIPTION)

    def write_demo(self, draft: Draft) -> Manifest:
        from caloarena.data.clustering.writer import BundleWriter
        from caloarena.data.library.sources import demo_sources

        sources = demo_sources(draft, remainder=0, train_events=DEMO_TRAINING_EVENTS, test_events=DEMO_TEST_EVENTS)
        return _manifest(BundleWriter(draft, sources).write(), _DESCRIPTION + _PRACTICE)

    def training_event(self, bundle: Bundle, index: int) -> EventDisplay | None:
        from caloarena.data.hit_files import training_event

        return training_event(bundle.public, index)


def _manifest(files: Sequence[PublicFile], description: str) -> Manifest:
    from caloarena.data.hit_files import TEST_FILE

    return Manifest("clustering", "Calorimeter clustering", description, _EVALUATION, TEST_FILE, tuple(files))
