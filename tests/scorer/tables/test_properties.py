import csv
import gzip
import io
from contextlib import suppress
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caloarena.scorer import limits
from caloarena.scorer.errors import SubmissionError
from caloarena.scorer.tables import text
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.integers import parse_integers
from caloarena.scorer.tables.reader import read_table
from tests.scorer.tables.test_forms import FORMS

FIELDS = [Field("uniqueID", Kind.ID), Field("clusterID", Kind.LABEL)]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

ids = st.integers(-(2**63), 2**63 - 1)
labels = st.integers(-3, 3) | st.integers(2**63 + 1, 2**64 - 1) | st.text('ab,;\t"\né', max_size=5).map("x{}x".format)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "upload"


@seeded
@given(
    rows=st.lists(st.tuples(ids, labels), min_size=1, max_size=40),
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    pack=st.sampled_from([bytes, gzip.compress]),
    block=st.integers(20, 300),
)
def test_what_a_csv_writer_wrote_is_read_back_wherever_blocks_end(path, rows, separator, newline, quoting, pack, block):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([("uniqueID", "clusterID"), *rows])
    path.write_bytes(pack(buffer.getvalue().encode()))
    with (
        patch.multiple(text, BLOCK_BYTES=block, _LINES_WORTH_COMPILED_CODE=0),
        patch.object(limits, "MAX_LINE_BYTES", 100),
    ):
        table = read_table(path, FIELDS)
    assert table["uniqueID"].to_list() == [row[0] for row in rows]
    written = pd.Series([str(row[1]) for row in rows])
    assert pd.factorize(table["clusterID"].to_numpy())[0].tolist() == pd.factorize(written)[0].tolist()


@settings(seeded, max_examples=600)
@given(form=st.sampled_from(list(FORMS)), place=st.floats(0, 1), cut=st.integers(0, 3), noise=st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(path, form, place, cut, noise):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    start = int(place * len(content))
    path.write_bytes(content[:start] + noise + content[start + cut :])
    with suppress(SubmissionError):
        table = read_table(path, FIELDS, submission=True)
        assert table.dtypes == [pl.Int64, pl.Int64]
        assert table.null_count().row(0) == (0, 0)


edges = st.sampled_from([2**63, 2**64, 10**8, 10**16, 10**19, 10**20, 10**24, 0])
near_edges = st.builds(
    lambda edge, sign, step: sign * (edge + step), edges, st.sampled_from([1, -1]), st.integers(-2, 2)
)


@settings(seeded, max_examples=500)
@given(st.lists(near_edges | st.integers(-(2**65), 2**65), min_size=1, max_size=3), st.sampled_from(["", ".0", "\r"]))
def test_the_integer_short_cut_is_exact_or_declines(numbers, ending):
    block = b"header\n" + "".join(f"5;{number}{ending}\n" for number in numbers).encode()
    columns = parse_integers(bytearray(block), 7, len(numbers), 2, ";")
    fits = (min(numbers) >= -(2**63) and max(numbers) < 2**63) or (min(numbers) >= 0 and max(numbers) < 2**64)
    assert (columns and columns[1].tolist()) == (numbers if fits else None)


@pytest.mark.parametrize(
    "line", ["", "1", "1,", ",1", "1,2,3", "-,1", "1,2x", "1,2.5", "1,2.05", "1, 2", "1,²", "1,--2"]
)
def test_the_integer_short_cut_declines_anything_else(line):
    assert parse_integers(bytearray(f"a_header\n{line}\n".encode()), 9, 1, 2, ",") is None
