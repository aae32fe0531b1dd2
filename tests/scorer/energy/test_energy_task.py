import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import energy_reference as reference
from caloarena.scorer.bootstrap import interval, mean_over_events, replicates
from caloarena.scorer.energy import metrics
from caloarena.scorer.energy.bins import energy_bins, widen
from caloarena.scorer.energy.summary import summarize
from caloarena.scorer.energy.task import EnergyTask
from caloarena.scorer.energy.truth import EnergyTruth
from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.scoring import evaluate, score

SCENARIOS = {"clean": 0, "layer_2": 100, "layer_12": 150, "mask_only_2": 0}


def tables(events=3000, seed=0):
    rng = np.random.default_rng(seed)
    energy = 2 ** rng.uniform(-2, 6, events)
    scenario = rng.choice(list(SCENARIOS), events, p=[0.4, 0.3, 0.2, 0.1])
    solution = pl.DataFrame(
        {
            "id": rng.permutation(events) * 7,
            "energy": energy,
            "scenario": scenario,
            "layer_voxels": [SCENARIOS[name] for name in scenario],
            "Usage": rng.choice(["Public", "Private"], events),
        }
    )
    predicted = energy * rng.lognormal(0, np.where(scenario == "clean", 0.1, 0.3))
    return solution, pl.DataFrame({"id": solution["id"], "energy": predicted})


SOLUTION, SUBMISSION = tables()


def test_metrics_on_a_worked_example():
    true, predicted = [[10], [10], [10], [10]], [12, 8, 13, 10]
    assert metrics.rmae(true, predicted) == pytest.approx(0.175)
    assert metrics.bias(true, predicted) == pytest.approx(0.075)
    assert metrics.r68(true, predicted) == pytest.approx((0.252 + 0.104) / 2)
    assert metrics.large_error(true, predicted) == 0.25  # exactly 20% is not large


@pytest.mark.parametrize("metric", [metrics.rmae, metrics.bias, metrics.r68, metrics.large_error])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.floats(0.1, 1e3), st.floats(0, 1e3)), min_size=1))
def test_metrics_ignore_order_and_unit_and_match_the_definition(metric, pairs):
    true, predicted = np.array(pairs).T
    assert metric(true, true) == 0
    assert metric(true, predicted) == pytest.approx(reference.metrics(true, predicted)[metric.__name__], abs=1e-9)
    assert metric(true, predicted) == pytest.approx(metric(true[::-1] * 1024, predicted[::-1] * 1024), abs=1e-9)


@pytest.mark.parametrize("pair", [([1, 2], [1]), ([], []), ([0], [1]), ([1], [-1]), ([1], [np.nan])])
def test_metrics_refuse_what_has_no_value(pair):
    with pytest.raises(InputError):
        metrics.rmae(*pair)


@pytest.mark.parametrize("usage", ["Public", "Private"])
def test_scenarios_count_equally_and_the_control_is_no_layer_failure(usage):
    result = score(SUBMISSION.reverse(), SOLUTION, task="energy")[usage.lower()]
    events = SOLUTION.with_columns(predicted=SUBMISSION["energy"]).filter(Usage=usage)
    expected = {
        name: reference.metrics(*events.filter(scenario=name).select("energy", "predicted").to_numpy().T)
        for name in SCENARIOS
    }
    assert list(result["scenarios"]) == list(SCENARIOS)
    for metric in ("rmae", "bias", "r68", "large_error"):
        values = [expected[name][metric] for name in SCENARIOS]
        assert [row[metric] for row in result["scenarios"].values()] == pytest.approx(values)
        assert result["score" if metric == "rmae" else metric] == pytest.approx(np.mean(values))
        assert result["layer_averages"]["uniform"][metric] == pytest.approx(np.mean(values[1:3]))
        assert result["layer_averages"]["voxel_weighted"][metric] == pytest.approx(0.4 * values[1] + 0.6 * values[2])
    octave = events.filter(pl.col("energy").is_between(1.024, 2.048))
    (row,) = (row for row in result["energy_bins"] if row["from_gev"] == 1.024)
    assert row["rmae"] == pytest.approx(metrics.rmae(octave["energy"], octave["predicted"]))
    json.dumps(result, allow_nan=False)


def test_a_bare_table_and_a_spreadsheets_file_are_scored(tmp_path):
    (tmp_path / "solution.csv").write_text("id,energy\n1,10\n2,2\n")
    (tmp_path / "submission.csv").write_text("\ufeffID; Energy\r\n2;2,5\r\n1;10\r\n")
    result = score(tmp_path / "submission.csv", tmp_path / "solution.csv", task="energy")
    assert (list(result), result["all"]["score"], result["all"]["layer_rmae"]) == (["all"], 0.125, None)


def test_ignored_rows_count_nowhere():
    solution = pl.DataFrame({"id": [1, 2], "energy": [1.0, 1.0], "Usage": ["public", "Ignored"]})
    result = score(pl.DataFrame({"id": [1, 2], "energy": [1.5, 9]}), solution, task="energy")
    assert (list(result), result["public"]["score"]) == (["public"], 0.5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -0.1, 1e300, None])
def test_impossible_energies_are_refused_with_their_place(value):
    submission = SUBMISSION.with_columns(SUBMISSION["energy"].clone().scatter(5, value))
    with pytest.raises(SubmissionError, match=rf"id {SUBMISSION['id'][5]}|row 6"):
        score(submission, SOLUTION, task="energy")


def test_the_mev_refusal_is_the_same_whatever_the_truth():
    messages = set()
    for solution in (SOLUTION, SOLUTION.with_columns(pl.col("energy") * 1000)):
        with pytest.raises(SubmissionError, match="look like MeV") as caught:
            EnergyTruth.from_table(solution, typical_energy=4).statistics(
                SUBMISSION.with_columns(pl.col("energy") * 1e3)
            )
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_two_energies_in_mev_are_noticed():
    solution = pl.DataFrame({"id": [1, 2], "energy": [1.0, 100]})
    with pytest.raises(SubmissionError, match="look like MeV"):
        score(solution.with_columns(pl.col("energy") * 1000), solution, task="energy")


def test_whoever_holds_a_small_table_sees_every_scenario():
    solution, submission = tables(40)
    assert all(split["scenarios"] for split in score(submission, solution, task="energy").values())


def public_summary(truth, submission):
    return summarize(truth.statistics(submission).filter(split="public"))


@pytest.mark.parametrize("events", [40, 150, 900, 3000])
def test_nothing_public_rests_on_few_events_or_on_private_ones(events):
    solution, submission = tables(events)
    truth = EnergyTruth.from_table(solution)
    result, figures = public_summary(truth, submission), truth.report(submission, "public")
    scenarios = list(result["scenarios"].values())
    rows = [*result["energy_bins"], *scenarios, *(row for scenario in scenarios for row in scenario["energy_bins"])]
    counts = [row["events"] for row in rows] + [n for figure in figures for n in figure.columns["Events"] if n]
    assert min(counts, default=30) >= 30
    assert (bool(scenarios), len(figures)) == {40: (False, 0), 150: (False, 2), 900: (True, 5), 3000: (True, 5)}[events]

    private = (solution["Usage"] == "Private").to_numpy()
    solution, submission = (table.with_columns(pl.col("energy") * (1 + private)) for table in (solution, submission))
    assert public_summary(EnergyTruth.from_table(solution), submission) == result
    assert EnergyTruth.from_table(solution).report(submission, "public") == figures


def test_few_energies_each_get_a_bin_and_thin_bins_are_joined():
    beams = np.repeat([10.0, 12, 15, 20], [40, 10, 25, 29])
    np.testing.assert_array_equal(energy_bins(beams), beams)
    np.testing.assert_array_equal(widen(beams), np.repeat([10, 12], [40, 64]))
    np.testing.assert_array_equal(energy_bins(np.array([0.256, 0.511, 4194.304])), [0.256, 0.256, 4194.304])


def test_the_bootstrap_is_paired_and_stratified_as_in_the_definition():
    solution = SOLUTION.select("id", "energy")
    by_energy = solution.with_columns(pl.col("energy") * (1.4 - 0.05 * pl.col("energy").log(2)))
    first, second = (evaluate(table, solution, task="energy").statistics for table in (SUBMISSION, by_energy))
    ours = replicates(first, "error") - replicates(second, "error")
    differences, octaves = (first["error"] - second["error"]).to_numpy(), energy_bins(first["energy"].to_numpy())
    plain = reference.paired_bootstrap(differences, octaves, np.random.default_rng(0))
    assert interval(ours) == pytest.approx(interval(plain), abs=0.4 * plain.std())
    assert replicates(second, "error").std() < 0.2 * second["error"].std() / np.sqrt(len(second))


def test_the_bootstraps_mean_is_the_score():
    evaluation = evaluate(SUBMISSION, SOLUTION, task="energy")
    for metric in evaluation.task.metrics:
        if metric.column:
            mean = mean_over_events(evaluation.splits()["public"], metric.column)
            assert mean == pytest.approx(evaluation.summary()["public"][metric.name])


def test_a_correction_replaces_what_it_gives_and_survives_saving(tmp_path):
    truth = EnergyTruth.from_table(SOLUTION)
    truth.corrected(SUBMISSION.reverse()).save(tmp_path)
    corrected = EnergyTruth.load(tmp_path)
    assert corrected.statistics(SUBMISSION)["error"].max() == 0
    solution, submission = corrected.tables(SUBMISSION)
    assert solution.drop("energy").equals(SOLUTION.sort("id").drop("energy"))
    assert submission.equals(SUBMISSION.sort("id"))
    relabelled = truth.corrected(SUBMISSION.with_columns(scenario=pl.lit("layer_2"), Usage=pl.lit("Private")))
    assert relabelled.statistics(SUBMISSION).select("split", "layer_voxels").unique().rows() == [("private", 100)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (SOLUTION.head(10), "^The solution must give each"),
        (SOLUTION.with_columns(pl.col("energy") * 1000), "look like MeV"),
        (SOLUTION.with_columns(energy=0.0), "zero, negative"),
        (SOLUTION.with_columns(Usage=pl.lit("Ignored")), "Every row"),
    ],
)
def test_a_bad_correction_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        EnergyTruth.from_table(SOLUTION).corrected(table)


def test_organizers_see_agreement_and_common_failures():
    teams = {"a": SUBMISSION, "twin": SUBMISSION, "zero": SUBMISSION.with_columns(energy=0.0)}
    agreement, counts, failures = EnergyTruth.from_table(SOLUTION).compare(teams)
    assert agreement.columns["Rank correlation"][:3] == [pytest.approx(1), pytest.approx(1), None]
    wrong = round(metrics.large_error(SOLUTION["energy"], SUBMISSION["energy"]) * 3000)
    assert counts.columns["Showers"] == pytest.approx([wrong / 3000, 0, 1 - wrong / 3000, 0])
    assert np.dot(failures.columns["Showers"], failures.columns[failures.colour]) == pytest.approx(wrong)


def test_a_report_on_all_pools_both_leaderboards():
    table = EnergyTruth.from_table(SOLUTION).report(SUBMISSION, "all")[0].columns
    assert (table["Scenario"][-1], table["Events"][-1]) == ("score", 3000)


def test_spellings_of_one_scenario_are_one_scenario():
    solution = pl.DataFrame({"id": [1, 2, 3], "energy": 1.0, "scenario": ["Layer 2", "layer 2", "LAYER 2."]})
    result = score(solution.with_columns(energy=pl.Series([1.0, 1.0, 2.5])), solution, task="energy")["all"]
    assert (list(result["scenarios"]), result["score"], result["layer_rmae"]) == (["Layer 2"], 0.5, 0.5)


def test_a_scenario_of_one_stray_cell_is_pointed_out(caplog):
    score(SUBMISSION, SOLUTION, task="energy")
    assert not caplog.text
    score(SUBMISSION, SOLUTION.with_columns(SOLUTION["scenario"].clone().scatter(0, "cleanx")), task="energy")
    assert "'cleanx' has 1 shower" in caplog.text


@pytest.mark.parametrize(("factor", "cause"), [(1000, "look like MeV"), (-1, "negative")])
def test_the_sample_is_enough_to_refuse_before_an_upload(factor, cause):
    sample = SUBMISSION.with_columns(energy=4.0)
    EnergyTask().check_submission(SUBMISSION, sample)
    with pytest.raises(SubmissionError, match=cause):
        EnergyTask().check_submission(SUBMISSION.with_columns(pl.col("energy") * factor), sample)


def test_showers_in_place_of_a_solution_get_advice(tmp_path):
    np.savez(tmp_path / "train.npz", showers=np.ones((2, 3)))
    with pytest.raises(InputError, match="caloarena prepare energy"):
        score(SUBMISSION, tmp_path / "train.npz", task="energy")


def test_intervals_cover_the_true_score_on_a_small_test_set():
    rng, events, trials = np.random.default_rng(0), 560, 400
    energy = 2 ** np.linspace(-2, 8, events)
    solution = pl.DataFrame({"id": np.arange(events), "energy": energy, "scenario": np.resize(list(SCENARIOS), events)})
    spread, truth = 0.04 + 0.08 / np.sqrt(energy), EnergyTruth.from_table(solution)
    statistics, covered = truth.statistics(solution), 0
    for _ in range(trials):
        low, high = interval(replicates(statistics.with_columns(error=np.abs(rng.normal(0, spread))), "error"))
        covered += low < spread.mean() * np.sqrt(2 / np.pi) < high
    assert 0.92 < covered / trials < 0.98
