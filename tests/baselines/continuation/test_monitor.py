import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.continuation import toy_events

torch = pytest.importorskip("torch")

from caloarena.baselines.continuation.monitor import KEYS, PREFIX, LinearProbe  # noqa: E402

RANK = """
import json, sys
from torch import distributed
from tests.baselines.continuation.test_monitor import watch

store, rank = sys.argv[1], int(sys.argv[2])
distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
print(json.dumps([watch(8 * rank), watch(8 + 4 * rank, seed=rank)]))
distributed.destroy_process_group()
"""


def collect(probe, table):
    noise = np.random.default_rng(0).normal(0, 0.3, (len(table), 4))
    embeddings = torch.tensor(np.eye(4)[table.clusterID] + noise, requires_grad=True)
    probe.collect(table, embeddings)
    return embeddings


def finish(probe):
    return {tag.removeprefix(PREFIX).removeprefix("calorimeter/"): value for tag, value in probe.finish(7).items()}


def watch(events, seed=0):
    probe = LinearProbe()
    if events:
        collect(probe, toy_events(events, seed=seed))
    return finish(probe)


class Writer(dict):
    def add_scalar(self, tag, value, step):
        self[tag, step] = value


def test_a_full_cycle_is_capped_and_writes_every_tag(caplog):
    caplog.set_level("INFO")
    table = toy_events(20).sample(frac=1, random_state=0)
    table["detector"] = np.where(table.iz == 0, "tracker", "calorimeter")
    probe, state = LinearProbe(writer=(writer := Writer())), torch.get_rng_state()
    embeddings = collect(probe, table)
    assert probe.full
    figures = finish(probe)
    assert set(writer) == {(PREFIX + key, 7) for key in KEYS}
    assert "VALIDATION_PROBE | Step=7" in caplog.text
    assert [figures[f"{role}_event_samples"] for role in ("collected", "fit", "eval")] == [16, 12, 4]
    assert [figures[f"tracker/ari_{role}_event_samples"] for role in ("fit", "calibration", "eval")] == [8, 4, 4]
    gain = figures["embedding/triplet_accuracy"] - figures["raw/triplet_accuracy"]
    assert 0 < figures["embedding_minus_raw/triplet_accuracy"] == pytest.approx(gain)
    assert embeddings.grad is None
    assert torch.equal(torch.get_rng_state(), state)
    assert finish(probe)["collected_event_samples"] == 0


def test_too_few_events_give_geometry_alone():
    figures = watch(7)
    assert figures["fit_success_fraction"] == figures["ari_fit_success_fraction"] == 0
    assert {"xyz_distance/triplet_accuracy", "coverage/distance_matched_triplets"} <= set(figures)
    assert not [key for key in figures if key.startswith(("raw", "embedding", "oracle"))]


def test_repeated_events_and_background_are_left_out():
    table, probe, clean = toy_events(8), LinearProbe(background=0), LinearProbe()
    collect(probe, table)
    collect(probe, table.assign(event=table.event + 100)[::-1])
    collect(clean, table[table.clusterID != 0])
    figures, expected = finish(probe), finish(clean)
    for key in ("collected_event_samples", "fit_triplet_samples", "raw/triplet_accuracy"):
        assert figures[key] == expected[key]


def test_two_ranks_reduce_sums_and_counts_even_if_one_is_empty(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[3])
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    commands = ([sys.executable, "-c", RANK, tmp_path / "store", str(rank)] for rank in range(2))
    with subprocess.Popen(next(commands), stdout=subprocess.PIPE) as first:
        try:
            results = [json.loads(subprocess.check_output(next(commands), timeout=200))]
            results.append(json.loads(first.communicate(timeout=60)[0]))
        finally:
            first.kill()
    assert results[0] == results[1]

    one_empty, both = results[0]
    alone, other = watch(8), watch(12, seed=1)
    halved = {"fit_success_fraction": 0.5, "ari_fit_success_fraction": 0.5}
    assert one_empty == pytest.approx(alone | halved | {"seconds_per_rank": one_empty["seconds_per_rank"]})
    assert (both["eval_event_samples"], both["fit_success_fraction"]) == (5, 1)
    for key in ("embedding/triplet_accuracy", "raw/ari"):
        assert both[key] == pytest.approx((2 * alone[key] + 3 * other[key]) / 5)
