import fastjet
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from caloarena.baselines.clustering.counting import count_particles, fit_counter
from caloarena.baselines.clustering.kmeans import run_kmeans
from caloarena.baselines.registry import get_entry
from caloarena.scorer.errors import InputError
from tests.support.clustering_baselines import events_of, hits_at, same_partition


def labels(name, hits, **settings):
    return get_entry(name).load(**settings).predict(hits)["clusterID"]


def blobs(*centres, size=40, event=0):
    rng = np.random.default_rng(event)
    parts = [hits_at(*[(1.0, *rng.normal(centre, 2), 0) for _ in range(size)]) for centre in centres]
    return pd.concat(part.assign(clusterID=number, event=event) for number, part in enumerate(parts))


def test_our_seeding_is_as_good_as_scikit_learns(unseen_hits):
    ratios = []
    for seed, event in enumerate(events_of(unseen_hits)):
        ours = run_kmeans(event.position, np.ones_like(event.energy), 40, seed)
        theirs = KMeans(40, random_state=seed).fit(event.position)
        assert len(set(ours.labels)) == 40
        ratios.append(ours.inertia * event.position.var(axis=0).sum() * len(event) / theirs.inertia_)
    assert np.mean(ratios) == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("settings", [{"k": 4, "scan": 2}, {"k": 2, "scan": 2}, {"k": 2, "bisect": 0.4}])
def test_the_scan_and_bisection_repair_a_wrong_k(settings):
    hits = blobs((0, 100), (40, 100), (200, 0))
    assert same_partition(labels("kmeans", hits, coordinates="xy", **settings), hits["clusterID"])


def test_each_event_takes_the_coordinates_that_suit_it():
    hits = blobs((-150, 0), (150, 0))  # φ jumps in the middle of the first
    assert not same_partition(labels("kmeans", hits, k=2, coordinates="angles"), hits["clusterID"])
    assert same_partition(labels("kmeans", hits, k=2, coordinates="angles,xy"), hits["clusterID"])


def test_energy_weights_let_soft_hits_count_for_little():
    hits = hits_at((9, 100, 0, 0), (9, 120, 0, 0), (1e-4, 200, 0, 0))
    assert same_partition(labels("kmeans", hits, k=2), [0, 0, 1])
    assert same_partition(labels("kmeans", hits, k=2, weighted=True), [0, 1, 1])


@pytest.mark.parametrize("method", ["linear", "quadratic", "network", "ensemble", "dbscan"])
def test_every_method_learns_to_count(method):
    events = [events_of(blobs(*[(40 * i, 100) for i in range(count)], size=8))[0] for count in range(1, 7)]
    weights = {} if method == "dbscan" else fit_counter(events * 100, method, "hits,energy", 0)
    assert [count_particles(event, method, "hits,energy", weights) for event in events] == [1, 2, 3, 4, 5, 6]


def test_a_model_is_not_used_with_other_inputs_than_its_own():
    with pytest.raises(InputError, match="needs a model trained with those"):
        labels("kmeans-b", blobs((0, 100)), count_inputs="energy")


def test_antikt_equals_fastjets_classic_interface(unseen_hits):
    hits = unseen_hits.query("event < 3")
    found = labels("antikt", hits)
    for number, event in enumerate(events_of(hits)):
        particles = []
        for index, (position, energy) in enumerate(zip(event.position.tolist(), event.energy.tolist(), strict=True)):
            particles.append(fastjet.PseudoJet(*np.array(position) * energy / np.linalg.norm(position), energy))
            particles[-1].set_user_index(index)
        sequence = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.4))
        expected = np.empty(len(event))
        for label, jet in enumerate(sequence.inclusive_jets()):
            expected[[particle.user_index() for particle in jet.constituents()]] = label
        assert same_partition(found[hits["event"] == number], expected)


@pytest.mark.parametrize(
    ("second", "clusters"),
    [
        ((1.0, 114, 0, 0), 1),  # too near to be a seed
        ((1.0, 125, 0, 0), 2),
        ((0.39, 160, 0, 0), 1),  # too soft
        ((1.0, 114, 0, 1), 1),  # linked across layers
        ((1.0, 116, 0, 1), 2),
    ],
)
def test_topological_seeds_and_links(second, clusters):
    assert labels("topological", hits_at((2.0, 100, 0, 0), second)).nunique() == clusters


def test_a_shared_hit_goes_to_the_stronger_gaussian():
    hits = hits_at((20.0, 100, 0, 0), (0.5, 130, 0, 0), (0.1, 117, 0, 0))
    assert same_partition(labels("topological", hits), [0, 1, 0])


def test_the_seed_graph_reports_on_its_edges(unseen_hits):
    graph = get_entry("seed-graph").load()
    for report in (graph.report, graph.edge_report(events_of(unseen_hits))):
        assert min(report["edge_efficiency"], report["edge_purity"]) > 0.85
        assert report["edge_auc"] > 0.98
