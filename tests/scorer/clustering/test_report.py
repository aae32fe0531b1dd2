import json
from dataclasses import asdict

import polars as pl
import pytest

from caloarena.scorer.clustering import report
from caloarena.scorer.clustering.truth import ClusteringTruth
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN
from caloarena.scorer.scoring import score
from tests.support.clustering import grid_submission, labelled_hits, with_usage

HITS = with_usage(labelled_hits(240))
SUBMISSION = grid_submission(HITS)
TRUTH = ClusteringTruth.from_table(HITS)

# Cluster x has two soft hits of particle a, and b's only hit. Particle c is split between y and z.
EVENT = pl.DataFrame(
    {
        "uniqueID": range(5),
        "event": 0,
        "clusterID": list("aabcc"),
        "E": [1.0, 1.0, 8.0, 6.0, 4.0],
        "posx": 3.0,
        "posy": 4.0,
        "posz": 0.0,
    }
)
CLUSTERS = pl.DataFrame({"uniqueID": range(5), "clusterID": list("xxxyz")})


def by_title(figures):
    return {figure.title: figure.columns for figure in figures}


def test_rates_of_a_worked_example():
    figures = by_title(ClusteringTruth.from_table(EVENT).report(CLUSTERS, "all"))
    rates = figures["Particles and clusters"]
    assert rates["Figure"][:6] == ["Efficiency", "Purity", "Fake rate", "Split rate", "Merge rate", "Energy response"]
    assert rates["By majority"][:6] == pytest.approx([2 / 3, 12 / 20, 1 / 3, 1 / 3, 1 / 3, (5 + 0.6) / 2])
    assert rates["By leading hit"][:6] == pytest.approx([2 / 3, 18 / 20, 0, 1 / 3, 1 / 3, (1.25 + 0.6) / 2])
    assert figures["Score by particle energy"]["Score"] == pytest.approx([1 / 3, 8 / 9, 0.75])
    assert figures["Score by distance from the beam"]["Distance (cm)"] == pytest.approx([5])


def test_a_perfect_submission():
    rates = by_title(TRUTH.report(HITS, "public"))["Particles and clusters"]
    assert rates["By majority"] == rates["By leading hit"] == pytest.approx([1, 1, 0, 0, 0, 1, 0])


def test_every_bin_has_enough_events_and_the_bins_add_up_to_the_score():
    figures = TRUTH.report(SUBMISSION, "public")
    json.dumps([asdict(figure) for figure in figures], allow_nan=False)
    assert all(min(figure.columns["Events"]) >= MIN_EVENTS_PER_BIN for figure in figures if figure.kind != "table")
    bins = pl.DataFrame(by_title(figures)["Score by multiplicity"])
    assert bins.height > 1
    mean = (bins["V-score"] * bins["Events"]).sum() / bins["Events"].sum()
    assert mean == pytest.approx(score(SUBMISSION, HITS, task="clustering")["public"]["score"])


def test_the_public_report_ignores_private_events():
    changed = HITS.with_columns(pl.when(pl.col("Usage") == "Public").then(pl.col("E", "clusterID")).otherwise(1))
    assert ClusteringTruth.from_table(changed).report(SUBMISSION, "public") == TRUTH.report(SUBMISSION, "public")


def test_too_few_public_events_get_no_report():
    few = HITS.filter(pl.col("event") < 2 * (MIN_EVENTS_PER_BIN - 1))
    assert ClusteringTruth.from_table(few).report(few, "public") == []


def test_the_report_does_not_depend_on_its_batches(monkeypatch):
    whole = by_title(TRUTH.report(SUBMISSION, "all"))["Particles and clusters"]
    monkeypatch.setattr(report, "_HITS_AT_A_TIME", 3000)
    parts = by_title(TRUTH.report(SUBMISSION, "all"))["Particles and clusters"]
    assert parts["By majority"] == pytest.approx(whole["By majority"])


def test_hits_without_energy_or_positions():
    hits = HITS.drop("posx").with_columns(E=pl.col("E") * (pl.col("posy") > 0))
    truth = ClusteringTruth.from_table(hits)
    figures = truth.report(SUBMISSION, "all")
    json.dumps([asdict(figure) for figure in figures], allow_nan=False)
    assert "Score by distance from the beam" not in by_title(figures)
    assert truth.display(SUBMISSION, 0) is None


def test_the_display_marks_the_wrong_hit():
    display = ClusteringTruth.from_table(EVENT).display(CLUSTERS, 0)
    assert [energy for energy, group in zip(display.energy, display.group, strict=True) if group == "Wrong"] == [8]


def test_comparison_of_teams():
    teams = {"grid": CLUSTERS, "same": CLUSTERS.reverse(), "lump": CLUSTERS.with_columns(clusterID=0), "perfect": EVENT}
    agreement, right, _ = (figure.columns for figure in ClusteringTruth.from_table(EVENT).compare(teams))
    nmi = {(a, b): value for a, b, value in zip(*agreement.values(), strict=True)}
    assert (nmi["grid", "same"], nmi["grid", "lump"]) == (1, 0)
    assert nmi["grid", "perfect"] == pytest.approx(score(CLUSTERS, EVENT, task="clustering")["all"]["score"])
    assert set(agreement["Solution"]) == set(teams)
    assert right["Hits"] == [0, 0.2, 0, 0.4, 0.4]


def test_the_failure_map_shows_where_all_are_wrong():
    hits = pl.DataFrame({"uniqueID": range(50), "event": 0, "E": 1.0, "posy": 0.0, "posz": 0.0})
    hits = hits.with_columns(clusterID=pl.col("uniqueID") // 30).with_columns(posx=pl.col("clusterID") * 100)
    cells = ClusteringTruth.from_table(hits).compare({"lump": hits.with_columns(clusterID=0)})[-1].columns
    shown = pl.DataFrame(cells).drop_nulls().sort("x (cm)")
    assert shown.select("Share that all get wrong", "Hits").rows() == [(0, 30), (1, 20)]
