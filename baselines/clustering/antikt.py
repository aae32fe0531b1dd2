"""Group G's solution: treat hits as massless particles from the origin, and find anti-kT jets with FastJet."""

from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import fastjet
import numpy as np

from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.event import Event, Labels
from caloarena.scorer.errors import InputError

# FastJet would print its banner among a command's results, once per process. The docs carry its citation.
fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)


@dataclass(kw_only=True, eq=False)
class AntiKt(ClusteringBaseline):
    radius: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.radius <= 1000:
            raise InputError(f"FastJet takes a radius above 0 and up to 1000, not {self.radius}.")

    def cluster(self, event: Event) -> Labels:
        return self.cluster_several([event])[0]

    def cluster_several(self, events: Sequence[Event]) -> list[Labels]:
        """Hand FastJet several events at once, which saves the overhead of a call for each."""
        sizes = np.array([len(event) for event in events])
        energy = np.concatenate([event.energy for event in events], dtype=np.float64)
        position = np.concatenate([event.position for event in events], dtype=np.float64).T.copy()
        px, py, pz = position * (energy / np.maximum(np.linalg.norm(position, axis=0), 1e-9))
        particles = ak.unflatten(ak.zip({"px": px, "py": py, "pz": pz, "E": energy}), sizes)
        # Every strategy finds the same jets. This one is the quickest on crowded hits.
        definition = fastjet.JetDefinition(fastjet.antikt_algorithm, self.radius, fastjet.N2MHTLazy9, fastjet.E_scheme)
        jets = fastjet.ClusterSequence(particles, definition).constituent_index()

        # Each jet lists its hits by their place in the event. Turn that round into each hit's jet.
        starts = np.cumsum(sizes) - sizes
        jet_sizes = ak.to_numpy(ak.flatten(ak.num(jets, axis=2)))
        jet_numbers = ak.to_numpy(ak.flatten(ak.local_index(jets, axis=1)))
        members = ak.to_numpy(ak.flatten(jets, axis=None)) + np.repeat(starts, sizes)
        labels = np.empty(len(energy), np.int32)
        labels[members] = np.repeat(jet_numbers, jet_sizes)
        return list(np.split(labels, starts[1:]))
