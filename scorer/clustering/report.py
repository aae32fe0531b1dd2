"""Where a clustering submission fails, in aggregates that say nothing about single events."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.matching import RULES
from caloarena.scorer.clustering.particles import SPLIT_SHARE, outcomes
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN, Cell, Figure
from caloarena.scorer.jit import core_count
from caloarena.scorer.task import Split

_MOST_BINS = 10
_HITS_AT_A_TIME = 2**18
_PARTICLE_NOTE = (
    "Each particle is compared with the cluster that holds most of its energy. Completeness is the share of its energy "
    "in that cluster, purity is its share of the cluster's energy, and the score is their harmonic mean."
)


def report(hits: TrueHits, clusters: Labels, positions: pl.DataFrame | None, split: Split) -> list[Figure]:
    """A public or private split of too few events gets no figures. "all" is for those who may see the truth."""

    def analyse(rows: NDArray[np.intp]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        part = hits.take(rows)
        events = part.statistics(clusters[rows]).with_columns(
            event=part.events, multiplicity=np.maximum.reduceat(part.particles, part.offsets[:-1]) + 1
        )
        return events, *outcomes(part, clusters[rows], None if positions is None else positions[rows])

    with ThreadPoolExecutor(min(4, core_count())) as pool:
        parts = list(pool.map(analyse, hits.batches(split, _HITS_AT_A_TIME)))
    if not parts:
        return []
    events, particles, cluster_sums = (pl.concat(tables) for tables in zip(*parts, strict=True))
    least = min(MIN_EVENTS_PER_BIN, particles["event"].n_unique()) if split == "all" else MIN_EVENTS_PER_BIN
    if particles.is_empty() or particles["event"].n_unique() < least:
        return []

    by_energy = _binned(particles, "energy", least)
    figures = [
        _rates(particles, cluster_sums.sum(), least),
        *_by_multiplicity(_binned(events, "multiplicity", least)),
        _particle_scores("Score by particle energy", "Particle energy (GeV)", by_energy, "energy"),
    ]
    if positions is not None:
        by_radius = _binned(particles, "radius", least)
        figures.append(_particle_scores("Score by distance from the beam", "Distance (cm)", by_radius, "radius"))
    return [*figures, *_energy_figures(by_energy, least)]


def _binned(table: pl.DataFrame, column: str, least_events: int) -> list[pl.DataFrame]:
    """Cut at quantiles, and merge neighbours until each bin draws on enough events. Edges depend on the truth alone."""
    values = table[column].to_numpy()
    edges = np.unique(np.quantile(values, np.arange(1, _MOST_BINS) / _MOST_BINS))
    places = np.searchsorted(edges, values)
    bins: list[pl.DataFrame] = []
    short = table.clear()
    for place in np.unique(places):
        short = pl.concat([short, table.filter(places == place)])
        if short["event"].n_unique() >= least_events:
            bins.append(short)
            short = table.clear()
    return [*bins[:-1], pl.concat([bins[-1], short])]


def _means(bins: list[pl.DataFrame], column: str) -> list[Cell]:
    return [float(part[column].to_numpy().mean()) for part in bins]


def _event_counts(bins: list[pl.DataFrame]) -> list[Cell]:
    return [part["event"].n_unique() for part in bins]


def _by_multiplicity(bins: list[pl.DataFrame]) -> list[Figure]:
    names = {"Particles in the event": "multiplicity", "Homogeneity": "homogeneity", "Completeness": "completeness"}
    columns = {label: _means(bins, name) for label, name in (names | {"V-score": "score"}).items()}
    columns["Events"] = _event_counts(bins)
    balance = (
        "Each point is a bin of events with about as many particles. Low homogeneity means that clusters mix "
        "particles: make more of them. Low completeness means that particles are split: make fewer."
    )
    scores = ("V-score", "Homogeneity", "Completeness")
    return [
        Figure(
            "Homogeneity against completeness",
            "scatter",
            columns,
            balance,
            x="Completeness",
            y=("Homogeneity",),
            colour="Particles in the event",
        ),
        Figure(
            "Score by multiplicity", "line", columns, x="Particles in the event", y=scores, y_label="Mean over events"
        ),
    ]


def _particle_scores(title: str, label: str, bins: list[pl.DataFrame], column: str) -> Figure:
    scores = {name.capitalize(): _means(bins, name) for name in ("score", "purity", "completeness")}
    columns = {label: _means(bins, column), **scores, "Events": _event_counts(bins)}
    return Figure(
        title, "line", columns, _PARTICLE_NOTE, label, tuple(scores), "Mean over particles", log_x=column == "energy"
    )


def energy_response(particles: pl.DataFrame, rule: str, least_events: int) -> tuple[float | None, float | None]:
    """Return the median of cluster over particle energy, and half its central 68% range over that median."""
    matched = particles.drop_nulls(f"{rule} response")
    # A submission chooses which particles are matched, and must not be able to single out a few events.
    if matched["event"].n_unique() < least_events:
        return None, None
    low, median, high = np.quantile(matched[f"{rule} response"].to_numpy(), [0.16, 0.5, 0.84]).tolist()
    return median, (high - low) / 2 / median


def _rates(particles: pl.DataFrame, sums: pl.DataFrame, least_events: int) -> Figure:
    meanings = {
        "Efficiency": "Particles with over half of their energy in one cluster that is matched to them",
        "Purity": "Energy that lies in a cluster matched to its own particle",
        "Fake rate": "Clusters that owe at most half of their energy to the matched particle",
        "Split rate": f"Particles with several matched clusters, each with {SPLIT_SHARE:.0%} or more of their energy",
        "Merge rate": "Particles whose main cluster is matched to another particle",
        "Energy response": "Median energy of a particle's best matched cluster, over the particle's own",
        "Energy resolution": "Half the central 68% range of that ratio, over its median",
    }
    columns: dict[str, list[Cell]] = {"Figure": list(meanings)}
    for rule, label in RULES.items():
        found, split, merged = (
            particles[f"{rule} {fate}"].to_numpy().mean().item() for fate in ("found", "split", "merged")
        )
        purity = sums[f"{rule} energy"].item() / sums["energy"].item()
        fakes = sums[f"{rule} fakes"].item() / sums["clusters"].item()
        columns[f"By {label}"] = [found, purity, fakes, split, merged, *energy_response(particles, rule, least_events)]
    note = (
        "A cluster is matched to the particle with most of its hits (majority), or to the particle of its most "
        "energetic hit (leading hit). A particle's energy is the sum over its hits."
    )
    return Figure("Particles and clusters", "table", columns | {"Meaning": list(meanings.values())}, note)


def _energy_figures(bins: list[pl.DataFrame], least_events: int) -> list[Figure]:
    x = "Particle energy (GeV)"
    pairs = {
        f"By {label}": [energy_response(part, rule, least_events) for part in bins] for rule, label in RULES.items()
    }
    note = f"Over particles that have a matched cluster. A point needs them in {least_events} events or more."
    figures = []
    labels = [("Energy response", "Median cluster / particle energy"), ("Energy resolution", "Half 68% range / median")]
    for index, (title, y_label) in enumerate(labels):
        curves: dict[str, list[Cell]] = {name: [pair[index] for pair in curve] for name, curve in pairs.items()}
        columns = {x: _means(bins, "energy"), **curves, "Events": _event_counts(bins)}
        figures.append(Figure(title, "line", columns, note, x, tuple(curves), y_label, log_x=True))
    return figures
