"""prepare, score, compare and report, as a user runs them."""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from caloarena.cli.main import main
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.scoring import score
from tests.support.clustering import grid_submission, labelled_hits, with_usage

HITS = with_usage(labelled_hits(80))
CHROMIUM = shutil.which("chromium")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    tests = [folder / "test0.parquet", folder / "test1.parquet"]
    for path, part in zip(tests, HITS.partition_by("Usage"), strict=True):
        part.drop("clusterID", "Usage").write_parquet(path)
    HITS.write_csv(folder / "solution.csv")
    grid_submission(HITS).write_csv(folder / "grid.csv")
    HITS.select("uniqueID", "clusterID").write_csv(folder / "perfect.csv")
    result = run(
        "prepare", "clustering", "--test", *tests, f"--solution={folder}/solution.csv", "--out", folder / "bundle"
    )
    assert "public/test.parquet" in result.stdout
    assert "Reading test files" in result.stderr
    return folder


def test_score_prints_the_same_for_a_bundle_and_a_table(folder):
    expected = score(grid_submission(HITS), HITS, task="clustering")
    for solution in ([folder / "bundle"], [folder / "solution.csv", "--task", "clustering"]):
        printed = json.loads(run("score", folder / "grid.csv", "--json", "--solution", *solution).stdout)
        assert printed == {split: pytest.approx(figures) for split, figures in expected.items()}
    assert (
        f"{expected['private']['score']:.5f}"
        in run("score", folder / "grid.csv", "--solution", folder / "bundle").stdout
    )


def test_a_submission_that_was_read_once_needs_its_file_no_more(folder, tmp_path):
    truth, file = Bundle.open(folder / "bundle").truth(), shutil.copy(folder / "grid.csv", tmp_path)
    expected = truth.statistics(file), truth.report(file, "all"), truth.display(file, 3)
    predictions = truth.read_once(file)
    Path(file).unlink()
    assert truth.statistics(predictions).equals(expected[0])
    assert (truth.report(predictions, "all"), truth.display(predictions, 3)) == expected[1:]


def test_preparing_and_scoring_import_only_what_they_need(folder, tmp_path):
    program = f"""
import sys
from caloarena.cli.main import main
main(["prepare", "clustering", "{folder}/solution.csv", "--out", "{tmp_path}/bundle"], standalone_mode=False)
main(["score", "{folder}/grid.csv", "--solution", "{folder}/bundle"], standalone_mode=False)
print(sys.modules.keys() & {{"pandas", "numba.np.arrayobj"}})
"""
    run("score", folder / "grid.csv", "--solution", folder / "bundle")  # compiles the kernels
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")


def test_a_bad_submission_exits_with_a_message(folder):
    grid_submission(HITS).slice(2).write_csv(folder / "short.csv")
    result = run("score", folder / "short.csv", "--solution", folder / "bundle")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "2 missing ids" in result.stderr


def test_prepare_leaves_nothing_behind_when_it_fails(folder, tmp_path):
    result = run("prepare", "clustering", folder / "grid.csv", "--out", tmp_path / "bundle")
    assert "grid.csv has no column event" in result.stderr
    assert not list(tmp_path.iterdir())


def test_compare(folder):
    def compare(a, b, *options):
        return run("compare", folder / a, folder / b, "--solution", folder / "bundle", *options)

    public = json.loads(compare("grid.csv", "perfect.csv", "--json").stdout)["public"]
    assert public["interval"][0] < public["difference"] == public["a"] - 1 < public["interval"][1] < 0
    assert public["better"] == "b"
    assert "A is better" in compare("perfect.csv", "grid.csv").stdout
    assert "neither" in compare("grid.csv", "grid.csv").stdout
    assert "has no interval" in compare("grid.csv", "grid.csv", "--metric", "pooled_v_score").stderr


def test_report_folds_in_the_run_time(folder):
    run("report", folder / "perfect.csv", "--solution", folder / "bundle", "--out", folder / "r.html", "--seconds", 0.5)
    assert f"{math.exp(-0.5):.5f}" in (folder / "r.html").read_text(encoding="utf-8")


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_report_draws_itself_without_a_network(folder):
    from playwright.sync_api import sync_playwright

    hostile = folder / "<img src=x>.csv"
    grid_submission(HITS).with_columns(pl.col("clusterID").cast(pl.String)).write_csv(hostile)
    out = folder / "report.html"
    run("report", hostile, "--solution", folder / "solution.csv", "--task", "clustering", "--out", out)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(out.as_uri())
        page.get_by_role("button", name="Side").click()
        page.locator(".event-display .xtitle", has_text="z (cm)").wait_for()
        assert page.locator(".js-plotly-plot").count() == page.locator("details table").count() == 7
        assert page.locator(".event-display .scatterlayer .point").count() == HITS.filter(event=0).height
        assert hostile.name in page.locator("h1").inner_text()
    assert (errors, requests) == ([], [out.as_uri()])
