"""The slips that one makes in following docs/new-task.md each get a message that names them."""

import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from caloarena.cli.main import main
from caloarena.data.preparer import get_preparer
from caloarena.scorer.task import get_task
from tests.docs import desks
from tests.support.manual import blocks_of

SOURCE = next(block.code for block in blocks_of("new-task") if block.file_name == "species/species.py")
ENTRY_POINTS = """
[caloarena.tasks]
species = species:SpeciesTask
[caloarena.preparers]
species = species:SpeciesPreparer
"""
PREPARE = "prepare species showers.csv --out bundle"
SCORE = "score bundle/public/sample_submission.csv --solution bundle"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def with_slip(right="", wrong=""):
        assert right in SOURCE + ENTRY_POINTS
        Path("species.py").write_text(SOURCE.replace(right, wrong))
        (metadata := Path("species-1.0.dist-info")).mkdir()
        (metadata / "METADATA").write_text("Name: species\n")
        (metadata / "entry_points.txt").write_text(ENTRY_POINTS.replace(right, wrong))
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.chdir(tmp_path)
    desks.species()
    yield with_slip
    sys.modules.pop("species", None)
    get_task.cache_clear()
    get_preparer.cache_clear()


def run(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("import numpy as", "import numpyy as", "No module named 'numpyy' ("),
        ("species:SpeciesTask", "species:SpecieTask", "has no attribute 'SpecieTask'"),
        ("[caloarena.tasks]", "[caloarena.task]", "needs an entry point in caloarena.tasks"),
        ("def summarize", "def summarise", "abstract method"),
        ("id_column =", "id =", "lacks id_column"),
        ("summary =", "title =", "lacks summary"),
        ('name = "species"', 'name = "pions"', "entry point of that name"),
        ('"higher"', '"max"', "not 'max'"),
        ('Metric("score"', 'Metric("accuracy"', "must be named 'score'"),
        ('task="species"', 'task="energy"', "names another task"),
        ('"sample_submission.csv"', '"sample.csv"', "sample_submission"),
        ("draft.public /", "draft.scratch /", "no such public file"),
        (".save(draft.private)", "", "cannot open the truth"),
    ],
)
def test_prepare_names_the_slip_and_leaves_no_bundle(install, right, wrong, message):
    install(right, wrong)
    result = run(PREPARE)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not Path("bundle").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("select(split=", "select(usage=", "lack the column split"),
        (".str.to_lowercase()", "", "split must be one of"),
        ('column="right"', 'column="correct"', "lack the column correct"),
        ('{"score":', '{"accuracy":', "summarize score as a finite number"),
        ('statistics["right"].mean()', "np.inf", "summarize score as a finite number"),
    ],
)
def test_score_names_the_slip(install, right, wrong, message):
    install(right, wrong)
    assert run(PREPARE).exit_code == 0
    assert message in run(SCORE).stderr


def test_a_broken_package_leaves_the_other_tasks_listed(install):
    install("import numpy as", "import numpyy as")
    listing = " ".join(run("prepare --help").stdout.split())
    assert "Group calorimeter hits" in listing
    assert "species.py, line 3" in listing


def test_files_that_a_task_does_not_take_are_neither_offered_nor_ignored(install):
    install()
    assert "--geometry" not in run("prepare species --help").stdout
    assert "takes no --geometry, only labelled files" in run(f"{PREPARE} --geometry showers.csv").stderr
