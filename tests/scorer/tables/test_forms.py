"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import io
import zipfile

import pandas as pd
import polars as pl
import pytest

from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.tables import text
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.reader import find_columns, read_table

FIELDS = [Field("uniqueID", Kind.ID), Field("clusterID", Kind.LABEL)]
BIG = 2**63 - 25
ROWS = [(-BIG, 3), (BIG, -1), (7, 3)]
FRAME = pl.DataFrame(ROWS, schema=["uniqueID", "clusterID"], orient="row")
CSV = FRAME.write_csv()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, fields=FIELDS):
        path = tmp_path / "upload[1]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, fields, submission=True)

    return read


FORMS = {
    "plain": CSV,
    "no last newline": CSV.rstrip(),
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "spaces": CSV.replace(",", " "),
    "padding": CSV.replace(",", " , "),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "doubled returns": CSV.replace("\n", "\r\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "header case": CSV.replace("uniqueID,clusterID", " Unique ID ,CLUSTER_ID"),
    "title": "My uniqueID and clusterID table\nsep=,\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n,\n"),
    "trailing separators": CSV.replace("\n", ",\n").replace("ID,\n", "ID\n"),
    "swapped": FRAME.select("clusterID", "uniqueID").write_csv(),
    "quoted": FRAME.write_csv(quote_style="always"),
    "pandas index": FRAME.to_pandas().to_csv(),
    "R write.csv": f'"","uniqueID","clusterID"\n"1",{-BIG},3\n"2",{BIG},-1\n"3",7,3\n',
    "R write.table": f'"uniqueID" "clusterID"\n"1" {-BIG} 3\n"2" {BIG} -1\n"3" 7 3\n',
    "numpy savetxt": f"# uniqueID,clusterID\n{-BIG},3.000000000000000000e+00\n{BIG},-1.0e+00\n7.0e+00,3\n",
    "float labels": f"uniqueID,clusterID\n{-BIG},3.0\n{BIG},-1.0\n7,3\n",
    "notes over lines": FRAME.with_columns(note=pl.lit('a,\n"b"')).write_csv(),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "zip from a mac": zipped({"out/": "", "out/s.csv": CSV, "__MACOSX/out/._s.csv": "x", "out/.DS_Store": "x"}),
    "zip with notes": zipped({"README.md": "x", "s.csv": CSV}),
    "zipped gzip": zipped({"s.csv.gz": gzip.compress(CSV.encode())}),
    "parquet": parquet(FRAME),
    "parquet of text": parquet(FRAME.cast(pl.String)),
    "parquet of categories": parquet(FRAME.cast(pl.String).cast(pl.Categorical)),
    "parquet indexed by id": FRAME.to_pandas().set_index("uniqueID").to_parquet(),
    "zipped parquet": zipped({"s.parquet": parquet(FRAME)}),
    "gzipped parquet": gzip.compress(parquet(FRAME)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(read, form):
    assert read(FORMS[form]).rows() == ROWS


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.to_pandas(),
        FRAME.to_pandas().set_index("uniqueID"),
        FRAME.to_pandas().astype("category"),
        FRAME.to_pandas().assign(clusterID=pd.Series([3, "-1", 3.0], dtype=object)),
    ],
)
def test_frames(frame):
    assert read_table(frame, FIELDS).rows() == ROWS


@pytest.mark.parametrize("row_group_size", [3, 20, 500])
def test_parquet_rows_keep_their_order_and_numbers_in_row_groups_of_any_size(read, monkeypatch, row_group_size):
    monkeypatch.setattr("caloarena.scorer.tables.parquet.BATCH_CELLS", 64)
    frame = pd.DataFrame({"clusterID": range(1000, 1900)}, index=pd.RangeIndex(900, name="uniqueID"))
    assert read(frame.to_parquet(row_group_size=row_group_size)).rows() == list(frame.itertuples(name=None))
    with pytest.raises(SubmissionError, match=r"row 778 \(uniqueID '777'\)"):
        read(frame.mask(frame == 1777).to_parquet(row_group_size=row_group_size))


def test_a_parquet_file_keeps_ids_that_pandas_stored_as_a_range(read):
    frame = pd.DataFrame({"clusterID": [4, 5]}, index=pd.RangeIndex(10, 14, 2, name="uniqueID"))
    assert read(frame.to_parquet()).rows() == [(10, 4), (12, 5)]


REFUSALS = {
    "is empty": " \n",
    "has no rows": "uniqueID,clusterID\n\n",
    "no column clusterID. Its header reads: 'uniqueID', 'label'": "uniqueID,label\n1,2\n",
    "no column uniqueID, clusterID": "1,2\n3,4\n",
    "2 columns named clusterID": "uniqueID,clusterID,clusterid\n1,2,3\n",
    r"empty clusterID in 2 rows: line 2 \(uniqueID '1'\), line 5": "uniqueID,clusterID\n1,\n\n2,3\n3,NaN\n",
    r"rounded uniqueID in 1 row: line 2 \('-9.22337E\+18'\)": "uniqueID,clusterID\n-9.22337E+18,1\n",
    "rounded uniqueID in 2 rows: row 1": parquet(FRAME.cast(pl.Float64)),
    "not a 64-bit whole number in 2 rows": f"uniqueID,clusterID\n1.5,1\n{2**64},1\n",
    "3 cells in line 3, but 2": "uniqueID,clusterID\n1,2\n3,4,5\n",
    "3 cells in line 2, but 2": "uniqueID,clusterID\n1,2,5\n",
    "quote that does not close in line 2": 'uniqueID,clusterID\n1,"a\n2,b\n',
    "UTF-16": CSV.encode("utf-16"),
    "not UTF-8 text, from line 2": "uniqueID,clusterID\n1,é\n".encode("latin-1"),
    "spreadsheet workbook": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "2 files": zipped({"a.csv": CSV, "b.csv": CSV}),
    "no file in it": zipped({}),
    "cut-off archive": gzip.compress(CSV.encode())[:-12],
    "cut-off Parquet": parquet(FRAME)[:-20],
    "lists or records in clusterID": parquet(FRAME.with_columns(clusterID=pl.lit([1]))),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause_and_no_path(read, message):
    with pytest.raises(SubmissionError, match=message) as refusal:
        read(REFUSALS[message])
    assert "upload" not in str(refusal.value)


def test_other_tables_are_called_by_their_file_name(tmp_path):
    with pytest.raises(InputError, match=r"^absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv", FIELDS)


def test_labels_that_differ_stay_apart(read):
    labels = [-1, 2**64 - 1, 2**64 - 2, 2**63 + 1, 2**63 + 2, 2**70, 2**70 + 1, 1000, "1e3", 0.5, 0, "a", "A"]
    content = "uniqueID,clusterID\n" + "".join(f"0,{label}\n" for label in labels)
    assert read(content)["clusterID"].n_unique() == len(labels)


def test_faults_are_counted_over_all_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2**16)
    with pytest.raises(SubmissionError, match=r"in 3 rows: line 200,002 .*line 400,003 .*line 600,004 "):
        read("uniqueID,clusterID\n" + ("1,2\n" * 200_000 + "1,\n") * 3)


NUMBERS = [Field("id", Kind.ID), Field("E", Kind.FLOAT)]


@pytest.mark.parametrize("content", ["id;E\n1;1,250\n2;3\n", 'id,E\n1,"1,25"\n2,3\n', "id\tE\n1\t1,25\n2\t3e0\n"])
def test_decimal_commas(read, content):
    assert read(content, NUMBERS)["E"].to_list() == [1.25, 3]


@pytest.mark.parametrize("content", ['id,E\n1,"1,250"\n', "id;E\n1;1,250\n2;2.5\n", "id;E\n1;1.250,5\n"])
def test_a_comma_that_may_mark_thousands_is_refused(read, content):
    with pytest.raises(SubmissionError, match="decimals or thousands"):
        read(content, NUMBERS)


@pytest.mark.parametrize("cell", ["inf", "1e999", "3 GeV"])
def test_floats_must_be_finite(read, cell):
    with pytest.raises(SubmissionError, match="not a finite number"):
        read(f"id,E\n1,{cell}\n", NUMBERS)


def test_a_numbered_family_comes_in_order_and_has_no_gaps(read):
    family = [Field("e", Kind.FLOAT32, numbered=True)]
    assert read("e1,x,E0\n1,9,0\n", family).to_dicts() == [{"e0": 0, "e1": 1}]
    with pytest.raises(SubmissionError, match="e2 but no e1"):
        read("e0,e2\n1,2\n", family)


def test_absent_optional_columns_are_left_out():
    assert find_columns(FRAME, [*FIELDS, Field("Usage", Kind.TEXT, required=False)]) == ["uniqueID", "clusterID"]


def test_a_decimal_comma_cannot_hide_behind_a_header_that_ends_in_a_comma(tmp_path):
    fields, path = [Field("id", Kind.ID), Field("energy", Kind.FLOAT)], tmp_path / "table"
    path.write_text("id,energy,\n1,2,\n2,1.25,\n")
    assert read_table(path, fields)["energy"].to_list() == [2, 1.25]
    path.write_text("id,energy,\n1,2,\n2,1,25\n")
    with pytest.raises(InputError, match="decimal comma"):
        read_table(path, fields)
