import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from caloarena.cli.main import main
from tests.support.continuation import toy_events

PUBLIC_DATA = Path(__file__).parents[3] / "shared" / "data" / "public"
CLD_MAPPING = ["event=none", "iz=layer", "E=energy", "T=time", "posx=x", "posy=y", "posz=z", "clusterID=mc_index"]


def run(*arguments):
    return CliRunner().invoke(main, ["probe", *map(str, arguments)], catch_exceptions=False)


def study(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def table():
    """Events are interleaved, and each has a few tracker hits."""
    table = toy_events(14).sample(frac=1, random_state=0, ignore_index=True)
    return table.assign(detector=np.where(table.iz == 0, "InnerTracker", "ECAL"))


@pytest.fixture
def hits_file(table, tmp_path):
    table.to_csv(tmp_path / "hits.csv", index=False)
    return tmp_path / "hits.csv"


@pytest.fixture
def one_hot(table, tmp_path):
    np.savez(tmp_path / "one_hot.npz", embedding=np.eye(4)[table.clusterID])
    return tmp_path / "one_hot.npz"


def test_the_whole_study(table, hits_file, one_hot):
    result = study(hits_file, "--embeddings", one_hot)
    accuracy = {name: own["triplet_accuracy"] for name, own in result["scores"].items()}
    assert list(accuracy) == ["xyz_distance", "direction_distance", "raw", "embedding"]
    assert accuracy["embedding"] == 1 > accuracy["raw"] > accuracy["xyz_distance"]
    gain = result["differences"]["embedding_minus_raw"]
    assert 0 < gain["interval"][0] < gain["difference"] == pytest.approx(1 - accuracy["raw"])
    assert sorted(event for events in result["events"].values() for event in events) == list(range(14))
    assert result["coverage"]["hits"] == (table.iz > 0).sum()
    assert list(result["instances"]) == ["calorimeter", "tracker"]
    for own in result["instances"].values():
        assert own["ari"]["embedding"] == own["ari"]["oracle_graph"] > own["ari"]["raw"]
    assert result["provenance"]["inputs"] == [
        {"file": "hits.csv", "sha256": hashlib.sha256(hits_file.read_bytes()).hexdigest()}
    ]
    assert "embedding_minus_raw" in run(hits_file, "--embeddings", one_hot).stdout


def test_embeddings_are_matched_by_id_and_may_leave_out_the_background(table, tmp_path):
    table = table.assign(uniqueID=np.random.default_rng(0).integers(2**62, size=len(table)))
    table.to_parquet(tmp_path / "hits.parquet")
    embeddings = pd.get_dummies(table.clusterID, dtype=float).add_prefix("e").join(table.uniqueID)
    embeddings[table.clusterID != 0][::-1].to_csv(tmp_path / "embeddings.csv")
    arguments = (tmp_path / "hits.parquet", "--embeddings", tmp_path / "embeddings.csv", "--split", "5/2/3")
    result = study(*arguments, "--background", 0)
    assert result["scores"]["embedding"]["triplet_accuracy"] == 1
    assert [len(events) for events in result["events"].values()] == [5, 2, 3]
    assert f"lacks {(table.clusterID == 0).sum():,} hits" in run(*arguments).stderr
    pd.concat([embeddings, embeddings[:2]]).to_csv(tmp_path / "embeddings.csv")
    assert "repeats 2 hits" in run(*arguments).stderr


def test_one_event_gives_coverage_and_distances_and_says_why_no_more(hits_file):
    result = study(hits_file, "--max-events", 1)
    assert list(result["scores"]) == ["xyz_distance", "direction_distance"]
    assert result["coverage"]["distance_matched_triplets"] > 0
    assert "No ranker was fitted" in result["notes"][-1]


def test_a_file_given_twice_counts_once(hits_file):
    twice = study(hits_file, hits_file)
    assert twice["scores"] == study(hits_file)["scores"]
    assert "Left out 14 events" in twice["notes"][0]


def test_embeddings_without_ids_need_one_row_per_hit(table, hits_file, tmp_path):
    np.savez(tmp_path / "long.npz", embedding=np.zeros((len(table) + 1, 2)))
    assert f"has {len(table) + 1:,} rows" in run(hits_file, "--embeddings", tmp_path / "long.npz").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--split", "9/9/9"], "no more than 14"),
        (["--split", "3"], "32/8/16"),
        (["--layer-gap", 0], "layer gap"),
        (["--column", "E=energy"], "no column energy"),
    ],
)
def test_bad_options_get_a_message(hits_file, arguments, message):
    result = run(hits_file, *arguments)
    assert result.exit_code
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cld_mumuH_1evt_calohits.csv", ["--length-unit=mm", *(f"--column={pair}" for pair in CLD_MAPPING)]),
        ("wzp6_ee_mumuH_ecm240_CLD_REC.edm4hep.root", []),
    ],
)
def test_known_coverage_of_the_cld_event(name, options):
    if not (PUBLIC_DATA / name).exists():
        pytest.skip(f"{name} is not here")
    coverage = list(study(PUBLIC_DATA / name, *options)["coverage"].values())
    assert coverage[:3] == [5015, 4954, 4613]
    assert coverage[3:] == pytest.approx([4601, 4266, 652], abs=2)
