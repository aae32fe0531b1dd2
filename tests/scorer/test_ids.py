import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caloarena.scorer.errors import BundleError, InputError, SubmissionError
from caloarena.scorer.ids import IdIndex, check_ids
from caloarena.scorer.tables.columns import Field, Kind

HASHED = np.random.default_rng(0).integers(-(2**63), 2**63, 5000)
ID_SETS = {"hashed": HASHED, "dense": np.arange(7, 5007), "strided": np.arange(5000) << 40}
ids64 = st.integers(-(2**63), 2**63 - 1)


def read(ids, given_ids):
    return IdIndex.build(ids, "id").read(pl.DataFrame({"id": given_ids, "v": given_ids}), [Field("v", Kind.ID)])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(ids64, min_size=1, unique=True), st.lists(ids64))
def test_locate_agrees_with_a_list(ids, others):
    found = IdIndex.build(np.array(ids), "id").locate(np.array(ids + others))
    assert found.tolist() == [ids.index(value) if value in ids else -1 for value in ids + others]


@pytest.mark.parametrize("kind", ID_SETS)
def test_a_saved_index_aligns_batches_in_any_order(kind, tmp_path):
    ids = ID_SETS[kind]
    IdIndex.build(ids, "id").save(tmp_path)
    given_ids = np.concatenate([ids[:1000], np.random.default_rng(1).permutation(ids[1000:])])
    batches = pl.DataFrame({"id": given_ids, "v": given_ids}).iter_slices(500)
    assert IdIndex.load(tmp_path, "id").align(batches)["v"].to_list() == ids.tolist()


def test_an_index_that_counts_aligns_and_refuses_as_a_built_one_does():
    index, given_ids = IdIndex.counting(6, "id"), np.array([0, 1, 2, 5, 3, 4])
    assert index.align(pl.DataFrame({"id": given_ids, "v": given_ids}).iter_slices(2))["v"].to_list() == [*range(6)]
    with pytest.raises(SubmissionError, match=r"1 missing id \(0\); 2 unknown ids \(6, 7\)"):
        index.align(pl.DataFrame({"id": np.arange(1, 8)}).iter_slices(5))


def test_a_refusal_gives_every_cause_with_its_count_and_examples():
    with pytest.raises(SubmissionError) as refusal:
        read([1, 2, 3, 4, 5, 6, 7], [1, 1, 2, 99, 3])
    assert "4 missing ids (4, 5, 6, …); 1 repeated id (1); 1 unknown id (99)" in str(refusal.value)


def test_a_repeat_in_place_of_another_id_is_noticed():
    with pytest.raises(SubmissionError, match=r"1 missing id .* 1 repeated id"):
        read(HASHED, [*HASHED[:-1], HASHED[0]])


def test_examples_do_not_depend_on_the_order_of_the_truth():
    messages = set()
    for ids in (HASHED, HASHED[::-1]):
        with pytest.raises(SubmissionError) as refusal:
            read(ids, HASHED[:10])
        messages.add(str(refusal.value))
    assert len(messages) == 1


@pytest.mark.parametrize("rounded", [HASHED // 10**4 * 10**4, HASHED.astype(float).astype(np.int64)])
def test_ids_rounded_to_other_integers_are_recognised(rounded):
    with pytest.raises(SubmissionError, match="look rounded"):
        read(HASHED, rounded)


def test_twelve_digit_ids_in_a_spreadsheets_short_form_are_recognised():
    ids = np.arange(5000) * 7919 + 123_456_789_012
    with pytest.raises(SubmissionError, match="look rounded"):
        read(ids, [f"{value:.5E}" for value in ids])


def test_the_truth_cannot_repeat_an_id():
    with pytest.raises(InputError, match=r"1 repeated id \(5\)"):
        IdIndex.build([5, 9, 5], "id")


def test_a_missing_index_file_is_a_bundle_error(tmp_path):
    with pytest.raises(BundleError, match="missing or damaged"):
        IdIndex.load(tmp_path, "id")


def test_check_ids_needs_only_the_sample_submission():
    sample = pl.DataFrame({"id": [1, 2], "v": 0})
    check_ids(sample.reverse(), sample, "id")
    with pytest.raises(SubmissionError, match="1 missing id"):
        check_ids(sample.head(1), sample, "id")
