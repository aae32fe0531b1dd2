"""Hostile files are refused early, without being unpacked."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caloarena.scorer import limits
from caloarena.scorer.errors import SubmissionError
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import Field, Kind

HEADER = b"uniqueID,clusterID\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


def refuse(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(SubmissionError, match=message):
            IdIndex.build(np.arange(10), "uniqueID").read(path, [Field("clusterID", Kind.LABEL)])
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


def gzip_bomb(start, filler):
    """Return 17 MB that unpack to 16 GB, as gzip members in a row."""
    return gzip.compress(start) + gzip.compress(filler * (2**24 // len(filler))) * 1000


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (b"", b"a", "line of more than"),
        (b"", b"\0", "neither UTF-8 text nor Parquet"),
        (HEADER + b"1,", b"a", "line of more than"),
        (HEADER + b'1,"', b"a\n", "quote that never closes"),
        (HEADER, b"1,1\n", "only 10 ids"),
        (HEADER, b"1,\n", "empty clusterID in at least"),
        (HEADER, b"\n", "empty"),
        (HEADER, b",\n", "empty rows"),
        (b"uniqueID,clusterID" + b",x" * 2000 + b"\n", b"1,1\n", "short lines"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_gzip_bombs(path, start, filler, message):
    path.write_bytes(gzip_bomb(start, filler))
    refuse(path, message)


def test_the_unpacked_size_is_limited_while_streaming(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**25)
    path.write_bytes(gzip_bomb(HEADER, b"1," + b"a" * 10_000 + b"\n"))
    refuse(path, "unpacks to more than the limit")
    path.write_bytes(gzip_bomb(b"PAR1", b"\0"))
    refuse(path, "unpacks to more than the limit")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bomb_of_valid_rows_is_refused_by_its_ratio(path, pack):
    path.write_bytes(pack(gzip_bomb(HEADER, b"1," + b"a" * 10_000 + b"\n")))
    refuse(path, "300 times its size")


def test_a_zip_is_refused_by_its_declared_size(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.csv", HEADER + b"1,1\n" * 1000)
    refuse(path, "unpacks to more than the limit")


@pytest.mark.parametrize("name", ["../s.csv", "/etc/s.csv", "a\\..\\..\\s.csv"])
def test_paths_that_leave_an_archive(path, name):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, HEADER)
    refuse(path, "leads out of the archive")


def test_zip_methods_that_cannot_be_streamed(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("s.csv", HEADER)
    refuse(path, "unusual compression")


def test_a_zip_of_very_many_files(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INDEX_BYTES", 1000)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(100):
            archive.writestr(f"{number}.csv", "")
    refuse(path, "very many files")


def test_nested_archives(path):
    path.write_bytes(gzip.compress(gzip.compress(gzip.compress(HEADER))))
    refuse(path, "archive of archives")


def test_a_compressed_stream_after_the_header_is_not_unpacked(path):
    path.write_bytes(HEADER + gzip.compress(b"1,1\n" * 10**6, mtime=2**32 - 1).replace(b"\0", b"\1"))
    refuse(path, "not UTF-8|quote")


def test_parquet_with_too_many_rows(path, monkeypatch):
    zeros = pa.array(np.zeros(2_000_000, np.int8))
    pq.write_table(pa.table({"uniqueID": zeros, "clusterID": zeros}), path)
    refuse(path, "only 10 ids")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**6)
    refuse(path, "unpacks to more than the limit")


def test_parquet_that_repeats_one_long_label(path):
    labels = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int32), ["a" * 500_000])
    pq.write_table(pa.table({"uniqueID": np.arange(200_000), "clusterID": labels}), path, store_schema=False)
    refuse(path, "values of more than 1,024 bytes")


def test_parquet_that_repeats_one_long_prefix(path):
    table = pa.table({"uniqueID": np.arange(50), "clusterID": ["a" * 500_000] * 50})
    pq.write_table(table, path, use_dictionary=False, column_encoding={"clusterID": "DELTA_BYTE_ARRAY"})
    refuse(path, "DELTA_BYTE_ARRAY")
