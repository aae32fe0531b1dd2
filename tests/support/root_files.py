"""Small EDM4hep files, in the layout of podio's RNTuple writer."""

import awkward as ak
import numpy as np
import uproot

CALORIMETER_ENCODING = "system:0:5,side:5:2,module:7:8,layer:19:9,x:32:-16"
TRACKER_ENCODING = "system:5,side:-2,layer:6"
IDS = {
    "ECAL": 11,
    "HCAL": 4_000_000_000,
    "MCParticles": 7,
    "Truth": 8,
    "Vertex": 21,
    "SimVertex": 22,
    "VertexLinks": 23,
}

_VECTOR = "{x: float32, y: float32, z: float32}"
_CALORIMETER_HIT = f"{{cellID: uint64, energy: float32, time: float32, position: {_VECTOR}}}"
_REFERENCE = "{index: int32, collectionID: uint32}"
_TYPES = {
    "ECAL": _CALORIMETER_HIT,
    "HCAL": _CALORIMETER_HIT,
    "MCParticles": "{PDG: int32, generatorStatus: int32}",
    "Truth": "{weight: float32}",
    "_Truth_from": _REFERENCE,
    "_Truth_to": _REFERENCE,
    "Vertex": f"{{cellID: uint64, eDep: float32, time: float32, position: {_VECTOR}}}",
    "SimVertex": f"{{cellID: uint64, eDep: float32, time: float32, pathLength: float32, position: {_VECTOR}}}",
    "_SimVertex_particle": _REFERENCE,
    "VertexLinks": "{weight: float32}",
    "_VertexLinks_from": _REFERENCE,
    "_VertexLinks_to": _REFERENCE,
}


class Event:
    """One event's collections. Positions are in mm."""

    def __init__(self):
        self.collections = {name: [] for name in _TYPES}

    def calorimeter_hit(self, links, *, collection="ECAL", system=20, side=0, layer=0, energy=1.0, at=(10, 20, 30)):
        """Add a hit with `(particle, weight)` links."""
        cell_id = system | side << 5 | layer << 19 | 0xFFFF << 48
        index = self._add(collection, cellID=cell_id, energy=energy, time=2.0, position=_position(at))
        for particle, weight in links:
            self._link("Truth", (collection, index), ("MCParticles", particle), weight)
        return self

    def tracker_hit(self, particle, *, system=1, side=0, layer=0, at=(1, 2, 3)):
        hit = {"cellID": system | (side & 3) << 5 | layer << 7, "eDep": 0.25, "time": 0.5, "position": _position(at)}
        # A simulated hit that was never digitized keeps the two collections' indices apart.
        for owner in (99, particle):
            simulated = self._add("SimVertex", pathLength=0.1, **hit)
            self._add("_SimVertex_particle", index=owner, collectionID=IDS["MCParticles"])
        self._link("VertexLinks", ("Vertex", self._add("Vertex", **hit)), ("SimVertex", simulated), 1.0)
        return self

    def _add(self, collection, **members):
        self.collections[collection].append(members)
        return len(self.collections[collection]) - 1

    def _link(self, name, source, target, weight):
        self._add(name, weight=weight)
        for end, (collection, index) in (("from", source), ("to", target)):
            self._add(f"_{name}_{end}", index=index, collectionID=IDS[collection])


def write_edm4hep(path, events, *, encodings=None, without=()):
    if encodings is None:
        encodings = {"ECAL": CALORIMETER_ENCODING, "HCAL": CALORIMETER_ENCODING, "Vertex": TRACKER_ENCODING}
    with uproot.recreate(path) as file:
        names = [name for name in _TYPES if name not in without]
        file.mkrntuple("events", {name: _collection(events, name) for name in names})
        table = [{"name": name, "collectionID": number} for name, number in IDS.items()]
        file.mkrntuple("podio_metadata", {"events___CollectionTypeInfo": ak.Array([table])})
        keys = [f"{name}__CellIDEncoding" for name in encodings]
        values = [[encoding] for encoding in encodings.values()]
        file.mkrntuple("metadata", {"GPStringKeys": ak.Array([keys]), "GPStringValues": ak.Array([values])})
    return path


def _collection(events, name):
    objects = [item for event in events for item in event.collections[name]]
    columns = _columns(objects, ak.types.from_datashape(_TYPES[name], highlevel=False))
    return ak.unflatten(columns, np.array([len(event.collections[name]) for event in events], np.int64))


def _columns(objects, kind):
    if isinstance(kind, ak.types.NumpyType):
        return np.array(objects, kind.primitive)
    return ak.zip({field: _columns([item[field] for item in objects], kind.content(field)) for field in kind.fields})


def _position(at):
    return dict(zip("xyz", at, strict=True))
