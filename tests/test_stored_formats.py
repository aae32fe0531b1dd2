"""What any release has stored still opens, and scores as it did then. support/stored_formats.py writes the archives."""

import json
import shutil

import pytest

from caloarena.app import backup
from caloarena.app.rules import competitions, rescoring
from caloarena.baselines.registry import get_entry
from caloarena.data.preparer import Progress
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.scoring import score
from tests.support.stored_formats import FOLDER, current_archive, predicted_score
from tests.support.workers import count_jobs, installation


@pytest.fixture(params=sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "stored")
    return tmp_path / "stored"


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def test_the_current_formats_have_an_archive():
    assert current_archive().is_file()


def test_bundles(stored, expected):
    for task, scores in expected["scores"].items():
        summary = score(stored / f"answers/{task}.csv", Bundle.open(stored / "bundles" / task))
        assert {split: each["score"] for split, each in summary.items()} == pytest.approx(scores, abs=1e-9)


def test_a_model(stored, expected):
    bundle = Bundle.open(stored / "bundles/clustering")
    assert predicted_score(stored / "model.safetensors", bundle) == pytest.approx(expected["model"], abs=1e-6)


def test_a_model_that_names_the_shipped_transformer_in_place_of_holding_it(stored):
    pytest.importorskip("torch")
    model, public = (
        get_entry("embedding-ranker").load(stored / "on_backbone.safetensors"),
        "bundles/continuation/public",
    )
    answer = next(model.predict_file(stored / public / "test.parquet"))
    assert answer["score"].nunique() > len(answer) / 2


def check_installation(arena, expected):
    visitor = arena.person()
    assert all(len(visitor.board(slug=task)) == 1 for task in expected["scores"])
    arena.work()
    for task, scores in expected["scores"].items():
        (entry,) = visitor.board(slug=task)
        assert (entry["team"], entry["submissions"]) == ("ada", 2)
        assert entry["score"] == pytest.approx(scores["public"], abs=1e-9)

    homogeneity = visitor.board(slug="clustering")[0]["metrics"]["homogeneity"]
    round_ = competitions.get_competition(None, "clustering").rounds[0]
    rescoring.start_rescore(None, round_, metric="homogeneity")  # which reads the stored statistics
    arena.work()
    assert visitor.board(slug="clustering")[0]["score"] == pytest.approx(homogeneity)
    assert count_jobs() == count_jobs(status="done")


def test_an_installation_opened_in_place(stored, expected):
    with installation(stored / "installation") as arena:
        check_installation(arena, expected)


def test_an_installation_restored(stored, expected, arena):
    backup.restore(stored / "installation", Progress())
    check_installation(arena, expected)
