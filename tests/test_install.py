"""What a new user meets: a wheel, none of the extras, and `caloarena demo` far from the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import CALOARENA, Server, wait_for

ROOT = Path(__file__).parents[1]
PACKAGES = ("app", "baselines", "cli", "data", "scorer", "templates", "worker")
EXTRAS = ("awkward", "boto3", "fastjet", "geant4_pybind", "kaggle", "psycopg", "tensorboard", "torch", "uproot")
HIDE_EXTRAS = f"""
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *where: None if name in {EXTRAS} else find(name, *where)
"""
HEAVY = {"numpy", "polars", "pandas", "numba", "flask", "sqlalchemy", "celery", "requests", "torch", "sklearn"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Return a folder that holds the built wheel's contents, and makes the extras' modules unimportable."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    (site / "sitecustomize.py").write_text(HIDE_EXTRAS)
    return site


def test_the_wheel_holds_every_file_and_no_cache(installed):
    def listing(root):
        files = (path for name in PACKAGES for path in (root / name).rglob("*") if path.is_file())
        return {path.relative_to(root) for path in files if "__pycache__" not in path.parts}

    assert listing(installed / "caloarena") == listing(ROOT)
    assert not list(installed.rglob("*.nb[ic]"))


@pytest.mark.timeout(600)
def test_the_demo_runs_from_the_wheel_without_extras(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.py").write_text("raise SystemExit('a student has a file of this name')")
    demo = Server(tmp_path / "home", "demo")
    demo.environment["PYTHONPATH"] = str(installed)
    with demo:
        sign_ins = dict(re.findall(r"Sign in as (\S+) with the password (\S+)", demo.log.read_text()))
        assert demo.url.startswith("http://127.0.0.1:")
        assert re.search(r"left off the boards. .*transformer.*'baselines' extra", demo.log.read_text())
        token = demo.api("POST", "/tokens", json={"name": "demo-student", "password": sign_ins["demo-student"]}).json()[
            "token"
        ]
        listed = demo.api("GET", "/competitions").json()["competitions"]
        assert {each["task"] for each in listed} == {"clustering", "continuation", "energy"}

        for slug in (each["slug"] for each in listed):
            demo.run("join", slug, token=token), demo.run("download", slug, token=token)
            sample = next(tmp_path.glob(f"{slug}/sample_submission*"))
            assert (
                json.loads(demo.run("submit", slug, sample, "--wait", "--json", token=token).stdout)["status"]
                == "scored"
            )

        def scores():
            return {
                each["team"]: each["score"]
                for each in demo.api("GET", "/competitions/clustering/leaderboard").json()["entries"]
            }

        board = wait_for(lambda: "kmeans" in (found := scores()) and found)
        assert board["demo-student"] < 0.1 < 0.68 < board["kmeans"] < 0.82
        refused = demo.run("baseline", "predict", "antikt", "clustering/test.parquet", "--out", "a.csv", check=False)
        assert "'baselines' extra" in refused.stderr
        assert "Traceback" not in refused.stderr + demo.log.read_text()

    with demo:  # a restart keeps the accounts and the scores
        assert demo.log.read_text().count(sign_ins["demo-organizer"]) == 2
        assert scores()["kmeans"] == board["kmeans"]


@pytest.mark.parametrize("arguments", ["--help", "admin --help", "prepare --help", "baseline --help", "submit --help"])
def test_help_imports_no_numeric_or_web_library(arguments):
    command = [CALOARENA[0], "-X", "importtime", *CALOARENA[1:], *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported & HEAVY == set()
