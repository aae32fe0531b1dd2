"""What became of each particle and each cluster, under both rules of matching."""

import numpy as np
import polars as pl

from caloarena.scorer.clustering.contingency import Labels
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.matching import RULES, best_in_group, overlaps

# A piece of a particle counts towards a split from this share of its energy.
SPLIT_SHARE = 0.1


def outcomes(hits: TrueHits, clusters: Labels, positions: pl.DataFrame | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per particle, and one row of sums over the clusters. Those without energy are left out.

    A particle's main cluster is the one that holds most of its energy. `completeness` is the share of the particle's
    energy in it, `purity` the particle's share of the cluster's energy, and `score` their harmonic mean.
    """
    cells = overlaps(hits, clusters).cells
    particle, cluster, energy = (cells[name].to_numpy() for name in ("particle", "cluster", "energy"))
    particle_energy, cluster_energy = np.bincount(particle, energy), np.bincount(cluster, energy)
    cells = cells.with_columns(
        particle_energy=particle_energy[particle],
        cluster_energy=cluster_energy[cluster],
        main=best_in_group(particle, energy),
    ).with_columns(
        completeness=pl.col("energy") / pl.col("particle_energy"), purity=pl.col("energy") / pl.col("cluster_energy")
    )

    particles = cells.filter("main").sort("particle")
    columns = {"event": hits.events[particles["event"].to_numpy()], "energy": particle_energy}
    if positions is not None:
        of_hit = hits.across_events(hits.particles)
        x, y = (np.bincount(of_hit, hits.energy * positions[name].to_numpy()) for name in ("posx", "posy"))
        columns["radius"] = np.hypot(x, y) / np.where(particle_energy > 0, particle_energy, 1)
    table = pl.DataFrame(columns).hstack(particles.select("particle", "completeness", "purity"))
    table = table.with_columns(score=2 / (1 / pl.col("completeness") + 1 / pl.col("purity")))

    sums: dict[str, object] = {}
    for rule in RULES:
        matched = cells.filter(rule, pl.col("cluster_energy") > 0)
        fates = matched.group_by("particle").agg(
            (pl.col("completeness") > 0.5).any().alias(f"{rule} found"),
            ((pl.col("completeness") >= SPLIT_SHARE).sum() > 1).alias(f"{rule} split"),
            (pl.col("cluster_energy") / pl.col("particle_energy"))
            .get(pl.col("energy").arg_max())
            .alias(f"{rule} response"),
        )
        table = table.join(fates, on="particle", how="left", maintain_order="left").with_columns(
            pl.col(f"{rule} found", f"{rule} split").fill_null(False), (~particles[rule]).alias(f"{rule} merged")
        )
        sums |= {f"{rule} fakes": (matched["purity"] <= 0.5).sum(), f"{rule} energy": matched["energy"].sum()}
    sums |= {"clusters": int((cluster_energy > 0).sum()), "energy": float(energy.sum())}
    return table.filter(pl.col("energy") > 0), pl.DataFrame(sums)
