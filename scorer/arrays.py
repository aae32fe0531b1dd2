"""The one way to open HDF5 and NPZ files: numbers only, from that file only, and never more than it declares."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from caloarena.scorer import limits
from caloarena.scorer.errors import CaloArenaError, InputError

# The most that one stored byte can become, for each HDF5 filter that is accepted.
_EXPANSION = {
    h5py.h5z.FILTER_DEFLATE: 1032,
    h5py.h5z.FILTER_LZF: 88,
    h5py.h5z.FILTER_SHUFFLE: 1,
    h5py.h5z.FILTER_FLETCHER32: 1,
}
_DAMAGE = (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError, zlib.error, zipfile.BadZipFile)


class _RefusedError(Exception):
    """Why a file is refused, before its name is added."""


@dataclass(frozen=True)
class StoredArray:
    """A numeric array that has passed the checks and is still on disk."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _load: Callable[[slice], NDArray[Any]]
    _explained: Callable[[], AbstractContextManager[None]]

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Read these rows, by default all."""
        with self._explained():
            return self._load(slice(start, stop))


def holds_arrays(path: str | Path) -> bool:
    """Tell from its content whether a file is HDF5 or NPZ."""
    if h5py.is_hdf5(path):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    except _DAMAGE:
        return False


@contextmanager
def open_arrays(
    path: str | Path,
    *,
    name: str | None = None,
    error: type[InputError] = InputError,
    max_bytes: int | None = limits.MAX_ARRAY_BYTES,
) -> Iterator[dict[str, StoredArray]]:
    """Yield a file's top-level numeric arrays, by their names in lower case.

    Messages call the file `name` and are raised as `error`. `max_bytes` bounds the arrays' unpacked size;
    a caller that streams an HDF5 file may pass None.
    """
    explained = partial(_explained, name or str(path), error)
    with explained():
        if not Path(path).is_file():
            raise _RefusedError("there is no such file")
        if not holds_arrays(path):
            raise _RefusedError("it is neither HDF5 nor NPZ")
        hdf5 = h5py.is_hdf5(path)
        file = h5py.File(path, locking=False, rdcc_nbytes=limits.MAX_CHUNK_BYTES) if hdf5 else zipfile.ZipFile(path)
    with file, ExitStack() as streams:
        with explained():
            if len(file.namelist() if isinstance(file, zipfile.ZipFile) else file) > limits.MAX_ARRAYS:
                raise _RefusedError(f"it holds more than {limits.MAX_ARRAYS:,} arrays")
            arrays = {}
            for key, shape, dtype, load in _hdf5_arrays(file) if hdf5 else _npz_arrays(file, streams):
                if (key := key.strip().lower()) in arrays:
                    raise _RefusedError(f"two of its arrays are named {key!r}")
                arrays[key] = StoredArray(shape, dtype, load, explained)
            declared = sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays.values())
            _check_size(declared, Path(path).stat().st_size, max_bytes if hdf5 else max_bytes or limits.MAX_ARRAY_BYTES)
        yield arrays


@contextmanager
def _explained(name: str, error: type[InputError]) -> Iterator[None]:
    try:
        yield
    except _RefusedError as refusal:
        raise error(f"{name} cannot be used: {refusal}.") from None
    except CaloArenaError:
        raise
    except _DAMAGE as cause:
        raise error(f"{name} is damaged or incomplete. Save or copy it again.") from cause


def _check_size(declared: int, stored: int, max_bytes: int | None) -> None:
    if max_bytes is not None and declared > max_bytes:
        raise _RefusedError(f"it unpacks to {declared / 1e9:,.3g} GB, and the limit is {max_bytes / 1e9:,.3g} GB")
    if declared > max(limits.MAX_CHUNK_BYTES, limits.MAX_ARRAY_EXPANSION * stored):
        raise _RefusedError(f"it unpacks to more than {limits.MAX_ARRAY_EXPANSION} times its size")


_Found = tuple[str, tuple[int, ...], np.dtype[Any], Callable[[slice], NDArray[Any]]]


def _hdf5_arrays(file: h5py.File) -> Iterator[_Found]:
    for key in file:
        if not isinstance(file.get(key, getlink=True), h5py.HardLink):
            raise _RefusedError(f"{key!r} is a link. Store the array itself")
        dataset = file[key]
        if not isinstance(dataset, h5py.Dataset):
            continue
        if dataset.is_virtual or dataset.external:
            raise _RefusedError(f"the values of {key!r} lie in another file. Store the array itself")
        if dataset.shape and dataset.dtype.kind in "biuf":
            if dataset.chunks:
                _check_chunks(key, dataset)
            yield key, dataset.shape, dataset.dtype, dataset.__getitem__


def _check_chunks(key: str, dataset: h5py.Dataset) -> None:
    """HDF5 unpacks a chunk whole, and for as long as its stream lasts, whatever size the chunk declares."""
    size = math.prod(dataset.chunks) * dataset.dtype.itemsize
    count = math.prod(-(-length // step) for length, step in zip(dataset.shape, dataset.chunks, strict=True))
    if size > limits.MAX_CHUNK_BYTES or count > limits.MAX_CHUNKS:
        raise _RefusedError(f"{key!r} has {count:,} chunks of {size:,} bytes. Save it with chunks=True")
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    packers = [code for code in filters if code != h5py.h5z.FILTER_FLETCHER32]
    if set(filters) - _EXPANSION.keys() or set(packers[:-1]) - {h5py.h5z.FILTER_SHUFFLE}:
        raise _RefusedError(f"{key!r} has an unsupported compression. Save it with gzip, lzf or none")
    expansion = math.prod(_EXPANSION[code] for code in filters)

    def check(chunk: Any) -> None:
        if chunk.size * expansion <= limits.MAX_CHUNK_BYTES:
            return
        if h5py.h5z.FILTER_LZF in filters:
            raise _RefusedError(f"{key!r} has very large lzf chunks. Save it with chunks=True, or with gzip")
        _, packed = dataset.id.read_direct_chunk(chunk.chunk_offset)
        if len(zlib.decompressobj().decompress(packed, size + 5)) > size + 4:  # a checksum takes four bytes
            raise _RefusedError(f"{key!r} unpacks to more than it declares")

    if expansion > 1:
        dataset.id.chunk_iter(check)


def _npz_arrays(archive: zipfile.ZipFile, streams: ExitStack) -> Iterator[_Found]:
    @cache
    def whole(member: str) -> NDArray[Any]:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def load_whole(member: str, rows: slice) -> NDArray[Any]:
        return whole(member)[rows]

    @cache
    def open_once(member: str) -> IO[bytes]:
        return streams.enter_context(archive.open(member))

    def load_rows(member: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], rows: slice) -> NDArray[Any]:
        """Unpack no more than these rows, which is quick for as long as the calls go forward."""
        wanted, stream, row_bytes = range(shape[0])[rows], open_once(member), math.prod(shape[1:]) * dtype.itemsize
        stream.seek(offset + wanted.start * row_bytes)
        return np.frombuffer(bytearray(stream.read(len(wanted) * row_bytes)), dtype).reshape(len(wanted), *shape[1:])

    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if key == member.filename or key.startswith("__MACOSX/"):
            continue
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _RefusedError("its compression is unsupported. Save it with numpy.savez or numpy.savez_compressed")
        with archive.open(member) as stream:
            if np.lib.format.read_magic(stream) != (1, 0):  # later versions serve only records, with huge headers
                raise _RefusedError(f"{key!r} is not a plain array of numbers")
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
            by_rows = partial(load_rows, member.filename, stream.tell(), shape, dtype)
        if dtype.hasobject:
            raise _RefusedError(f"{key!r} holds pickled Python objects. Save plain numbers")
        if min(shape, default=0) < 0:
            raise ValueError("negative length")
        if shape and dtype.kind in "biuf":
            yield key, shape, dtype, partial(load_whole, member.filename) if by_column else by_rows
