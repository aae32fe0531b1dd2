import io
import zipfile
import zlib

import h5py
import numpy as np
import pytest

from caloarena.scorer.arrays import holds_arrays, open_arrays
from caloarena.scorer.errors import InputError, SubmissionError

VALUES = np.arange(60.0).reshape(20, 3)


def refusal(path, **options):
    with pytest.raises(InputError) as caught, open_arrays(path, **options) as arrays:
        [array.read() for array in arrays.values()]
    return str(caught.value)


@pytest.mark.parametrize(
    "storage", [{}, {"compression": "gzip", "shuffle": True, "fletcher32": True}, {"compression": "lzf"}]
)
def test_hdf5_is_read_by_rows(tmp_path, storage):
    with h5py.File(tmp_path / "a", "w") as file:
        file.create_dataset("Values", data=VALUES, **storage)
        file["note"], file["group/other"], file["scalar"] = "text", VALUES, 1
    with open_arrays(tmp_path / "a") as arrays:
        assert list(arrays) == ["values"]
        np.testing.assert_array_equal(arrays["values"].read(5, 9), VALUES[5:9])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_is_read_by_rows(tmp_path, save):
    save(tmp_path / "a.npz", values=np.asfortranarray(VALUES), note=["text"])
    with open_arrays(tmp_path / "a.npz") as arrays:
        assert list(arrays) == ["values"]
        np.testing.assert_array_equal(arrays["values"].read(5, 9), VALUES[5:9])


def test_other_files_are_told_apart(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", "id,energy\n")
    assert not holds_arrays(tmp_path / "table.zip")
    assert "neither HDF5 nor NPZ" in refusal(tmp_path / "table.zip")
    assert "no such file" in refusal(tmp_path / "absent")


@pytest.mark.parametrize("kind", ["external link", "soft link", "virtual", "external storage"])
def test_values_from_another_file_are_refused(tmp_path, kind):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["values"] = VALUES
    with h5py.File(tmp_path / "a", "w") as file:
        if kind == "external link":
            file["values"] = h5py.ExternalLink(other, "values")
        elif kind == "soft link":
            file["group/far"], file["values"] = h5py.ExternalLink(other, "values"), h5py.SoftLink("/group/far")
        elif kind == "virtual":
            layout = h5py.VirtualLayout(VALUES.shape, float)
            layout[:] = h5py.VirtualSource(other, "values", VALUES.shape)
            file.create_virtual_dataset("values", layout)
        else:
            file.create_dataset("values", (100,), "u1", external=[(other, 0, 100)])
    assert "Store the array itself" in refusal(tmp_path / "a")


def test_pickles_are_refused_as_the_callers_error_without_the_path(tmp_path):
    np.savez(tmp_path / "a.npz", values=np.array([{}], object))
    pattern = r"^The submission cannot be used: 'values' holds pickled"
    with (
        pytest.raises(SubmissionError, match=pattern),
        open_arrays(tmp_path / "a.npz", name="The submission", error=SubmissionError),
    ):
        pass


@pytest.mark.parametrize(
    ("shape", "chunks", "max_bytes", "cause"),
    [
        ((10**9,), (10**6,), 10**9, "the limit is 1 GB"),
        ((10**9,), (10**6,), None, "times its size"),
        ((10**7,), (1,), None, "chunks of 8 bytes"),
        ((10**8,), (10**8,), None, "1 chunks"),
    ],
)
def test_a_small_hdf5_file_cannot_declare_much_work(tmp_path, shape, chunks, max_bytes, cause):
    with h5py.File(tmp_path / "a", "w") as file:
        file.create_dataset("values", shape, float, chunks=chunks)
    assert cause in refusal(tmp_path / "a", max_bytes=max_bytes)


def test_a_chunk_cannot_unpack_to_more_than_it_declares(tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        dataset = file.create_dataset("values", (10,), float, chunks=(10,), compression="gzip")
        dataset.id.write_direct_chunk((0,), zlib.compress(bytes(70_000_000), 1))
    assert "more than it declares" in refusal(tmp_path / "a")


def test_an_npz_header_cannot_declare_much_memory(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("values.npy", header.getvalue())
    assert "800 GB" in refusal(tmp_path / "a.npz", max_bytes=None)


def test_a_truncated_file_is_called_damaged(tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        file["values"] = np.arange(10_000)
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:5000])
    assert "damaged or incomplete" in refusal(tmp_path / "a")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_rows_of_an_npz_file_can_be_read_in_any_order(tmp_path, save, order):
    values = np.asarray(np.arange(30, dtype=">i2").reshape(10, 3), order=order)
    save(tmp_path / "a.npz", values=values)
    with open_arrays(tmp_path / "a.npz") as arrays:
        for start, stop in ((0, 4), (4, 99), (2, 3), (10, 12), (0, None)):
            assert np.array_equal(arrays["values"].read(start, stop), values[start:stop])
