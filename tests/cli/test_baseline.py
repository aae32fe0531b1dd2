import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from safetensors.numpy import save_file

from caloarena.baselines import model_file, registry
from caloarena.baselines.submission import write_submission
from caloarena.cli.main import main
from caloarena.scorer.errors import InputError
from tests.support.clustering import labelled_hits


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def hits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled_hits().write_csv("hits.csv")
    return labelled_hits().to_pandas()


def test_the_list_starts_with_kmeans_and_every_model_ships():
    listed = json.loads(run("baseline", "list", "--json").stdout)
    assert listed[0]["name"] == "kmeans"
    assert len({row["name"] for row in listed}) == len(listed)
    assert all(entry.shipped_model.is_file() for entry in registry.entries() if entry.trained)


def test_listing_loads_no_numeric_library():
    code = "import sys; from caloarena.baselines.registry import entries; entries(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_without_an_extra_there_is_a_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastjet", None)
    listed = {row["name"]: row for row in json.loads(run("baseline", "list", "--json").stdout)}
    assert (listed["antikt"]["available"], listed["kmeans"]["available"]) == (False, True)
    assert "pip install" in listed["antikt"]["hint"]
    assert run("baseline", "list").stderr.count("pip install") == 1
    assert listed["antikt"]["hint"] in run("baseline", "predict", "antikt", "hits.csv", "--out", "s.csv").stderr


@pytest.mark.parametrize("out", ["s.csv", "new/s.csv.gz", "s.parquet"])
def test_train_predict_and_score_agree_with_evaluate(hits, out):
    assert run("baseline", "train", "kmeans-slopes", "hits.csv", "--out", "m", "--set", "scan=1").exit_code == 0
    assert (
        json.loads(run("baseline", "show", "kmeans-slopes", "--model", "m", "--json").stdout)["settings"]["scan"] == 1
    )
    assert run("baseline", "predict", "kmeans-slopes", "hits.csv", "--model", "m", "--out", out).exit_code == 0
    submission = pd.read_parquet(out) if out.endswith("parquet") else pd.read_csv(out)
    assert submission["uniqueID"].equals(hits["uniqueID"])
    scored = json.loads(run("score", out, "--solution", "hits.csv", "--task", "clustering", "--json").stdout)["all"]
    evaluated = json.loads(run("baseline", "evaluate", "kmeans-slopes", "hits.csv", "--model", "m", "--json").stdout)
    assert evaluated["score"] == pytest.approx(scored["score"])


def test_a_larger_radius_trades_homogeneity_for_completeness(tmp_path):
    scan = ["--scan", "radius=0.1,0.4,1.5", "--plot", "scan.html", "--json"]
    rows = pd.DataFrame(json.loads(run("baseline", "evaluate", "antikt", "hits.csv", *scan).stdout))
    assert rows["radius"].tolist() == [0.1, 0.4, 1.5]
    assert rows["homogeneity"].is_monotonic_decreasing
    assert rows["completeness"].is_monotonic_increasing
    assert "energy_resolution" in (tmp_path / "scan.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("kmean", "There is no baseline 'kmean'"),
        ("sum", "a baseline for the energy task"),
        ("kmeans --set kk=3", "has no setting 'kk'"),
        ("kmeans --set k=many", "whole number"),
        ("kmeans --set k=0", "must be positive"),
        ("kmeans --set coordinates=polar", "Choose from: xyz"),
        ("kmeans --set count=linear", "needs a model"),
        ("kmeans --set k", "NAME=VALUE"),
        ("kmeans --seed -1", "seed must lie"),
        ("kmeans --out s.xlsx", "must end in"),
        ("kmeans --out hits.csv", "also an input"),
        ("kmeans --model hits.csv", "is not a model"),
        ("kmeans --model foreign", "is not a model"),
        ("kmeans --model future", "format version 2"),
        ("kmeans --model other", "a model of the baseline 'antikt'"),
        ("seed-graph --device abacus", "cannot use the device"),
        ("transformer --set width=8", "do not fit"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(tmp_path, monkeypatch, arguments, message):
    save_file({"weight": np.zeros(1)}, "foreign")
    model_file.write_model(model_file.Model("antikt", {}, {}, {}), tmp_path / "other")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        model_file.write_model(model_file.Model("kmeans", {}, {}, {}), tmp_path / "future")
    before = set(tmp_path.iterdir())
    name, *options = arguments.split()
    result = run("baseline", "predict", name, "hits.csv", "--out", "s.csv", *options)
    assert result.exit_code != 0
    assert message in result.stderr
    assert set(tmp_path.iterdir()) == before


def test_a_failure_halfway_keeps_the_earlier_submission(tmp_path):
    def pieces():
        yield pd.DataFrame({"id": [1]})
        raise InputError("bad row")

    write_submission([pd.DataFrame({"id": [7]}), pd.DataFrame({"id": [8]})], tmp_path / "s.csv")
    with pytest.raises(InputError):
        write_submission(pieces(), tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text() == "id\n7\n8\n"
