"""The continuation task's preparer."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from caloarena.data.continuation.options import STUDY_OPTIONS
from caloarena.data.preparer import Draft, Option, Preparer, Progress, Sources
from caloarena.scorer.bundle import Bundle, Manifest
from caloarena.scorer.continuation.rules import MOST_DIMENSIONS
from caloarena.scorer.errors import InputError

if TYPE_CHECKING:
    from caloarena.scorer.figures import EventDisplay

# 80 test events leave 32 public ones, and a report needs 30.
DEMO_TEST_EVENTS, DEMO_TRAINING_EVENTS = 80, 200
OVERLAID_TRAINING_EVENTS = 2000

_DESCRIPTION = """\
A particle's shower crosses many layers of a calorimeter, and where showers overlap, the nearest hit on the next layer
may well belong to another particle.

**Say which candidate continues each hit.** `pairs.parquet` pairs every test hit, the *anchor*, with up to 32
*candidates* on layer `iz` + {layer_gap}: the 16 nearest in space and the 16 nearest in direction. In the training
events, `clusterID` says which particle each hit belongs to, and this makes their pairs and labels:

```python
import pandas as pd
from caloarena.scorer.continuation.frames import training_pairs

hits = pd.read_parquet("train_sample.parquet")
pairs = training_pairs(hits, layer_gap={layer_gap}, distance_ratio={distance_ratio})
```
"""

_PRACTICE = """
This is practice data: sums of Geant4 showers in a simplified forward calorimeter, from a library that ships with
CaloArena. No training event, shipped model or other demo task has seen the test events' showers.
"""

_EVALUATION = """\
The score is the **distance-matched triplet accuracy**. Higher is better, and chance is 0.5.

A hidden triplet is an anchor, a candidate from the same particle and a candidate from another, whose distances from the
anchor agree within a factor of {distance_ratio:g}, in space and in direction. It earns 1 if you score the right
candidate higher, and a half for a tie. Triplets are averaged over each particle, then over each event's particles,
then over events. The *top-1* figures say how often an anchor's best-scored candidate is right.

Submit a score for every pair of `pairs.parquet`, in any order. If all scores lie between 0 and 1, the report also
judges them as probabilities.

```
pairID,score
0,0.93
1,0.08
```

Or submit an embedding of up to {dimensions} numbers for every hit of `test.parquet`. A linear ranker on
|anchor − candidate| is then fitted on a hidden part of the test events, and its scores count.

```
uniqueID,e0,e1,e2
0,0.12,-1.40,0.77
```

CSV, TSV and Parquet are accepted, plain, gzipped or zipped. So are NPZ and HDF5, with the arrays `pairID` and `score`,
or `uniqueID` and `embedding`.
"""


class ContinuationPreparer(Preparer):
    summary = "Find which hit on the next layer continues each hit's shower."
    inputs = ("labelled", "train", "test")
    options = (
        Option("test_events", int, "The most test events, unless --test-fraction is given.", 200),
        *STUDY_OPTIONS,
    )

    def write(self, sources: Sources, draft: Draft) -> Manifest:
        from caloarena.data.continuation.writer import BundleWriter
        from caloarena.data.hit_files import TEST_FILE
        from caloarena.data.library.sources import overlay_libraries

        if (test_events := sources.options["test_events"]) < 1:
            raise InputError(f"The number of test events must be 1 or more, not {test_events}.")
        sources = overlay_libraries(sources, draft, train_events=OVERLAID_TRAINING_EVENTS, test_events=test_events)
        files = BundleWriter(sources, draft).write()
        rules = {name: sources.options[name] for name in ("layer_gap", "distance_ratio")}
        description, evaluation = (
            text.format(**rules, dimensions=MOST_DIMENSIONS) for text in (_DESCRIPTION, _EVALUATION)
        )
        return Manifest("continuation", "Shower continuation", description, evaluation, TEST_FILE, tuple(files), rules)

    def write_demo(self, draft: Draft) -> Manifest:
        from caloarena.data.library.sources import demo_sources

        sources = demo_sources(draft, remainder=7, train_events=DEMO_TRAINING_EVENTS, test_events=DEMO_TEST_EVENTS)
        defaults = {option.name: option.default for option in self.options}
        manifest = self.write(replace(sources, options=defaults), replace(draft, progress=Progress()))
        return replace(manifest, description=manifest.description + _PRACTICE)

    def training_event(self, bundle: Bundle, index: int) -> EventDisplay | None:
        from caloarena.data.hit_files import training_event

        return training_event(bundle.public, index)
