"""Read hits and their truth from EDM4hep collections, as podio stores them.

Collections are recognized by their members rather than their type names, which have changed between releases.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.root.cell_ids import parse_encoding
from caloarena.data.root.links import NOWHERE, References, heaviest, locate
from caloarena.data.root.trees import ENTRY, branch_names, flatten, in_batches
from caloarena.scorer.errors import InputError

MM_PER_CM = 10
ENCODING_SUFFIX = "__CellIDEncoding"


class Collections:
    """The collections of one open EDM4hep file."""

    def __init__(self, file: Any, *, tracker: bool) -> None:
        self._events = file["events"]
        self._branches = set(branch_names(self._events))
        self._ids = _collection_ids(file["podio_metadata"])
        self._encodings = _encodings(file)
        self._with_tracker = tracker
        self._calorimeters = self._having("cellID", "energy", "time", "position.x")
        self._sim_trackers = self._having("cellID", "eDep", "pathLength") if tracker else []
        planes = self._having("cellID", "eDep", "time", "position.x") if tracker else []
        self._trackers = [name for name in planes if name not in self._sim_trackers]
        self._particles = self._having("PDG", "generatorStatus")
        self._links = [
            (name, source, target)
            for name in self._having("weight")
            for source, target in (("from", "to"), ("rec", "sim"))
            if f"_{name}_{source}.index" in self._branches
        ]

    def read(self, *, labelled: bool) -> Iterator[pl.DataFrame]:
        if not self._calorimeters:
            raise InputError("It has no CalorimeterHit collection. Simulated hits must be digitized first.")
        empty = True
        for batch in in_batches(lambda entries: self._batch(entries, labelled), self._events.num_entries):
            empty = False
            yield batch
        if empty and labelled:
            raise InputError(
                "No calorimeter hit is linked to an MCParticle. Keep the links (CalohitMCTruthLink) in the output "
                "of the reconstruction."
            )

    def _having(self, *members: str) -> list[str]:
        return [name for name in self._ids if all(f"{name}.{member}" in self._branches for member in members)]

    def _batch(self, entries: range, labelled: bool) -> pl.DataFrame:
        hits = {name: self._hits(name, entries) for name in self._calorimeters + self._trackers}
        if labelled:
            hits = self._labelled(hits, entries)
        parts = [self._decode(name, part) for name, part in hits.items() if len(part)]
        return pl.concat(parts).sort(ENTRY, maintain_order=True).rename({ENTRY: "event"}) if parts else pl.DataFrame()

    def _hits(self, name: str, entries: range) -> pl.DataFrame:
        detector, energy = ("tracker", "eDep") if name in self._trackers else ("calorimeter", "energy")
        members = {"cellID": "cellID", "E": energy, "T": "time"} | {f"pos{axis}": f"position.{axis}" for axis in "xyz"}
        hits = flatten(self._events, {column: f"{name}.{member}" for column, member in members.items()}, entries)
        in_cm = pl.col("posx", "posy", "posz").cast(pl.Float64) / MM_PER_CM
        hits = hits.with_columns(pl.col("E", "T").cast(pl.Float32), in_cm.cast(pl.Float32))
        return hits.with_columns(detector=pl.lit(detector)) if self._with_tracker else hits

    def _decode(self, name: str, hits: pl.DataFrame) -> pl.DataFrame:
        if name not in self._encodings:
            raise InputError(f"Its metadata lacks {name}{ENCODING_SUFFIX}, so the layers of {name} are unknown.")
        fields = parse_encoding(self._encodings[name])
        if "layer" not in fields:
            raise InputError(f"The cell id encoding of {name}, '{self._encodings[name]}', has no field 'layer'.")
        cell_ids = hits["cellID"].cast(pl.UInt64, wrap_numerical=True).to_numpy()
        decoded = {
            column: pl.lit(pl.Series(fields[field].decode(cell_ids)) if field in fields else 0).cast(pl.Int32)
            for column, field in (("iz", "layer"), ("system", "system"), ("side", "side"))
        }
        return hits.drop("cellID").with_columns(**decoded)

    def _labelled(self, hits: dict[str, pl.DataFrame], entries: range) -> dict[str, pl.DataFrame]:
        """Give each hit its heaviest particle and that particle's share, and leave out hits that have none."""
        # A tracker hit is linked to a simulated hit, which points at the particle.
        simulated = {name: self._references(self._particle_relation(name), entries) for name in self._sim_trackers}
        links: dict[str, list[tuple[NDArray[Any], ...]]] = {name: [] for name in hits}
        for link, source, target in self._links:
            starts = self._references(f"_{link}_{source}", entries)
            rows = {name: locate(starts, self._ids[name], part[ENTRY].to_numpy()) for name, part in hits.items()}
            if linked := [name for name in hits if (rows[name] != NOWHERE).any()]:
                particles = self._labels(self._references(f"_{link}_{target}", entries), simulated)
                weights = flatten(self._events, {"weight": f"{link}.weight"}, entries)["weight"].to_numpy()
                for name in linked:
                    usable = (rows[name] != NOWHERE) & (particles != NOWHERE)
                    links[name].append((rows[name][usable], particles[usable], weights[usable]))
        labelled = {}
        for name, found in links.items():
            if found:
                particle, share = heaviest(*map(np.concatenate, zip(*found, strict=True)), hits=len(hits[name]))
                labelled[name] = hits[name].with_columns(clusterID=particle, Efrac=share).filter(particle != NOWHERE)
        return labelled

    def _labels(self, targets: References, simulated: dict[str, References]) -> NDArray[np.int64]:
        """Return the particle that each reference leads to, directly or through a simulated tracker hit."""
        labels = np.full(len(targets.index), NOWHERE, np.int64)
        for number, name in enumerate(self._particles):
            # Indices restart in each MCParticle collection, though there is seldom more than one.
            here = (targets.collection == self._ids[name]) & (targets.index >= 0)
            labels[here] = targets.index[here] + (number << 32)
        for name, particles in simulated.items():
            rows = locate(targets, self._ids[name], particles.entry)
            labels[rows != NOWHERE] = self._labels(particles, {})[rows[rows != NOWHERE]]
        return labels

    def _particle_relation(self, name: str) -> str:
        return f"_{name}_particle" if f"_{name}_particle.index" in self._branches else f"_{name}_MCParticle"

    def _references(self, branch: str, entries: range) -> References:
        table = flatten(self._events, {"id": f"{branch}.collectionID", "index": f"{branch}.index"}, entries)
        entry, collection, index = (column.to_numpy() for column in table)
        return References(entry, collection.astype(np.uint32), index.astype(np.int64))


def _first_entry(tree: Any, branch: str) -> list[Any]:
    return list(tree[branch].array(entry_stop=1)[0].tolist())


def _collection_ids(metadata: Any) -> dict[str, int]:
    if "events___idTable" in branch_names(metadata):
        names, ids = "events___idTable/m_names", "events___idTable/m_collectionIDs"
    else:
        names, ids = "events___CollectionTypeInfo.name", "events___CollectionTypeInfo.collectionID"
    return dict(zip(_first_entry(metadata, names), _first_entry(metadata, ids), strict=True))


def _encodings(file: Any) -> dict[str, str]:
    if "metadata" not in file or "GPStringKeys" not in branch_names(file["metadata"]):
        raise InputError("It has no cell id encodings in the form that podio writes since version 1.0.")
    keys, values = (_first_entry(file["metadata"], branch) for branch in ("GPStringKeys", "GPStringValues"))
    return {
        key.removesuffix(ENCODING_SUFFIX): value[0]
        for key, value in zip(keys, values, strict=True)
        if key.endswith(ENCODING_SUFFIX) and value
    }
