"""Read hits and their truth from EDM4hep collections, as podio stores them.

Collections are recognized by their members rather than their type names, which have changed between releases.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from caloarena.data.root.cell_ids import parse_encoding
from caloarena.data.root.trees import ENTRY, branch_names, flatten, in_batches
from caloarena.scorer.errors import InputError

MM_PER_CM = 10
ENCODING_SUFFIX = "__CellIDEncoding"
# podio points at an object by its collection's id and its index there.
_OBJECT = [ENTRY, "collection", "index"]
_TARGET = [ENTRY, "target_collection", "target_index"]
_LINK_TYPES = pl.Schema(
    {
        ENTRY: pl.Int64,
        "collection": pl.UInt32,
        "index": pl.Int64,
        "target_collection": pl.UInt32,
        "target_index": pl.Int64,
        "weight": pl.Float64,
    }
)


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
        truth = self._truth(entries) if labelled else None
        parts = []
        for name in self._calorimeters + self._trackers:
            hits = self._hits(name, entries)
            if truth is not None:
                hits = hits.join(truth, on=_OBJECT, maintain_order="left")
            if len(hits):
                parts.append(self._decode(name, hits))
        if not parts:
            return pl.DataFrame()
        return pl.concat(parts).sort(ENTRY, maintain_order=True).rename({ENTRY: "event"}).drop("collection", "index")

    def _hits(self, name: str, entries: range) -> pl.DataFrame:
        detector, energy = ("tracker", "eDep") if name in self._trackers else ("calorimeter", "energy")
        members = {"cellID": "cellID", "E": energy, "T": "time"}
        members |= {f"pos{axis}": f"position.{axis}" for axis in "xyz"}
        hits = self._objects(name, {column: f"{name}.{member}" for column, member in members.items()}, entries)
        hits = hits.with_columns(
            pl.col("E", "T").cast(pl.Float32),
            (pl.col("posx", "posy", "posz").cast(pl.Float64) / MM_PER_CM).cast(pl.Float32),
        )
        return hits.with_columns(detector=pl.lit(detector)) if self._with_tracker else hits

    def _objects(self, name: str, branches: dict[str, str], entries: range) -> pl.DataFrame:
        """Read members of a collection, beside the columns by which others point at its objects."""
        return flatten(self._events, branches, entries).with_columns(
            collection=pl.lit(self._ids[name], pl.UInt32), index=pl.int_range(pl.len()).over(ENTRY)
        )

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

    def _truth(self, entries: range) -> pl.DataFrame:
        """Give each linked hit its heaviest particle, and that particle's share of the weight."""
        links = self._read_links(self._calorimeters + self._trackers, entries)
        to_particles = [links]
        for name in self._sim_trackers:
            # A tracker hit is linked to a simulated hit, which points at the particle.
            relation = f"_{name}_particle" if f"_{name}_particle.index" in self._branches else f"_{name}_MCParticle"
            particles = self._objects(name, _reference(relation, "target_"), entries)
            onward = links.join(_typed(particles), left_on=_TARGET, right_on=_OBJECT, suffix="_next")
            onward = onward.with_columns(target_collection="target_collection_next", target_index="target_index_next")
            to_particles.append(onward.select(links.columns))
        # Indices restart in each MCParticle collection, though there is seldom more than one.
        first_label = {self._ids[name]: number << 32 for number, name in enumerate(self._particles)}
        base = pl.col("target_collection").replace_strict(first_label, default=None, return_dtype=pl.Int64)
        weight = pl.col("weight")
        return (
            pl.concat(to_particles)
            .filter(pl.col("target_index") >= 0)
            .with_columns(clusterID=base + pl.col("target_index"))
            .drop_nulls("clusterID")
            .group_by(*_OBJECT, "clusterID")
            .agg(weight.sum())
            .sort("weight", "clusterID", descending=[True, False])
            .group_by(_OBJECT)
            .agg(pl.col("clusterID").first(), Efrac=(weight.first() / weight.sum()).fill_nan(1).cast(pl.Float32))
        )

    def _read_links(self, sources: list[str], entries: range) -> pl.DataFrame:
        """Read the links that start in one of these collections."""
        source_ids = [self._ids[name] for name in sources]
        parts = [pl.DataFrame(schema=_LINK_TYPES)]
        for name, source, target in self._links:
            starts = flatten(self._events, {"collection": f"_{name}_{source}.collectionID"}, entries)
            if _typed(starts)["collection"].is_in(source_ids).any():
                branches = _reference(f"_{name}_{source}") | _reference(f"_{name}_{target}", "target_")
                links = flatten(self._events, branches | {"weight": f"{name}.weight"}, entries)
                parts.append(_typed(links))
        return pl.concat(parts)


def _reference(branch: str, prefix: str = "") -> dict[str, str]:
    return {f"{prefix}collection": f"{branch}.collectionID", f"{prefix}index": f"{branch}.index"}


def _typed(frame: pl.DataFrame) -> pl.DataFrame:
    """Give the columns of links one set of types, whatever the file stores."""
    known = (name for name in frame.columns if name in _LINK_TYPES)
    return frame.with_columns(pl.col(name).cast(_LINK_TYPES[name], wrap_numerical=True) for name in known)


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
