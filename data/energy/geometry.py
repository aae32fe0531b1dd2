"""How a shower's voxels are laid out: by layer, then angle, with radius running fastest."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from xml.etree import ElementTree

from caloarena.scorer.errors import InputError

MAX_XML_BYTES = 10_000_000


@dataclass(frozen=True)
class Layer:
    """Rings between `r_edges` (mm), each cut into `n_alpha` equal sectors that start at −π."""

    id: int
    r_edges: tuple[float, ...]
    n_alpha: int

    @property
    def n_radial(self) -> int:
        return len(self.r_edges) - 1

    @property
    def voxels(self) -> int:
        return self.n_alpha * self.n_radial


@dataclass(frozen=True)
class Geometry:
    """The layers that hold voxels, in the order of a shower's row."""

    layers: tuple[Layer, ...]

    @property
    def voxels(self) -> int:
        return sum(layer.voxels for layer in self.layers)

    @property
    def slices(self) -> list[slice]:
        """Each layer's place in a shower's row."""
        edges = accumulate((layer.voxels for layer in self.layers), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def to_xml(self) -> str:
        """Write a CaloChallenge binning file."""
        root = ElementTree.Element("Bins")
        particle = ElementTree.SubElement(root, "Bin")
        for layer in self.layers:
            edges = ",".join(f"{edge:.17g}" if edge == int(edge) else repr(edge) for edge in layer.r_edges)
            ElementTree.SubElement(particle, "Layer", id=str(layer.id), r_edges=edges, n_bin_alpha=str(layer.n_alpha))
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="unicode") + "\n"


# The charged pions of CaloChallenge 2022, dataset 1: 533 voxels.
PIONS = Geometry(
    (
        Layer(0, (0, 5, 10, 30, 50, 100, 200, 400, 600), 1),
        Layer(1, (0, 1, 4, 7, 10, 15, 30, 50, 90, 150, 200), 10),
        Layer(2, (0, 5, 10, 20, 30, 50, 80, 130, 200, 300, 400), 10),
        Layer(3, (0, 50, 100, 200, 400, 600), 1),
        Layer(12, (0, 10, 20, 30, 50, 80, 100, 130, 160, 200, 250, 300, 350, 400, 1000, 2000), 10),
        Layer(13, (0, 10, 20, 30, 50, 80, 100, 130, 160, 200, 250, 300, 350, 400, 600, 1000, 2000), 10),
        Layer(14, (0, 50, 100, 150, 200, 250, 300, 400, 600, 1000, 2000), 1),
    )
)


def default_geometry(voxels: int, name: str) -> Geometry:
    """Return the geometry of showers that come without one: the pions', if the voxel count is theirs."""
    if voxels != PIONS.voxels:
        raise InputError(
            f"{name} has {voxels:,} voxels to a shower. "
            "Give its binning XML: with --geometry, or to a baseline with --set binning=XML."
        )
    return PIONS


def read_geometry(path: str | Path, *, voxels: int | None = None, particle: str | None = None) -> Geometry:
    """Read a binning XML. Of several particles, take the one with this many voxels, or with this name or pid."""
    if not Path(path).is_file():
        raise InputError(f"There is no binning XML at {path}.")
    if Path(path).stat().st_size > MAX_XML_BYTES:
        raise InputError(f"{path} is too large to be a binning XML.")
    return parse_geometry(Path(path).read_bytes(), str(path), voxels=voxels, particle=particle)


@lru_cache(maxsize=8)
def parse_geometry(xml: str | bytes, name: str, *, voxels: int | None = None, particle: str | None = None) -> Geometry:
    """Do as `read_geometry` does, on the text of a file called `name`."""
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is not a binning XML: {error}.") from error
    bins = [
        (element.attrib, geometry) for element in root.iter() if (geometry := _geometry_of(element, name)) is not None
    ]
    if not bins:
        raise InputError(f"{name} is not a binning XML: it has no <Layer> with two or more r_edges.")
    matches = {
        geometry
        for labels, geometry in bins
        if voxels in (None, geometry.voxels)
        and (particle is None or particle.lower() in (labels.get("name", "").lower(), labels.get("pid")))
    }
    if len(matches) == 1:
        return matches.pop()
    offered = ", ".join(
        f"{geometry.voxels:,} voxels for {labels.get('name') or labels.get('pid') or 'its particle'}"
        for labels, geometry in bins
    )
    if matches:
        raise InputError(f"{name} describes {offered}. Choose one with --particle.")
    wanted = [] if voxels is None else [f"the showers have {voxels:,} voxels"]
    wanted += [] if particle is None else [f"the particle is {particle!r}"]
    raise InputError(f"{name} describes {offered}, but {' and '.join(wanted)}.")


def _geometry_of(element: ElementTree.Element, name: str) -> Geometry | None:
    layers = tuple(layer for child in element.findall("Layer") if (layer := _layer(child, name)).voxels)
    if len({layer.id for layer in layers}) < len(layers):
        raise InputError(f"{name} gives two layers of one particle the same id.")
    return Geometry(layers) if layers else None


def _layer(element: ElementTree.Element, name: str) -> Layer:
    where = f"Layer {element.get('id', 'without an id')} of {name}"
    try:
        edges = tuple(float(edge) for edge in element.attrib["r_edges"].split(","))
        layer = Layer(int(element.attrib["id"]), edges, int(element.attrib["n_bin_alpha"]))
    except KeyError as error:
        raise InputError(f"{where} lacks the attribute {error}.") from error
    except ValueError as error:
        raise InputError(f"{where} holds something other than a number: {error}.") from error
    if not all(0 <= inner < outer < math.inf for inner, outer in pairwise(edges)):
        raise InputError(f"{where} needs r_edges that rise, from zero or above.")
    if layer.id < 0 or (layer.n_radial and layer.n_alpha < 1):
        raise InputError(f"{where} needs an id of 0 or more, and an n_bin_alpha of 1 or more.")
    return layer
