"""Kernels over each event's contingency table. Event `i` has the hits from `offsets[i]` to `offsets[i + 1]`.

The kernels are handed their working arrays. Loading one that allocates makes numba import its whole array library,
which takes a tenth of a small command's time.
"""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.jit import in_parallel, kernel

Offsets = NDArray[np.int64]
Labels = NDArray[np.int64]
Numbers = NDArray[np.int32]  # labels that count from 0 within each event
Weights = NDArray[np.floating[Any]]
HashTable = NDArray[np.uint32]

# Unpredictable, so that nobody can choose labels that collide. No result depends on it.
_HASH_FACTOR = np.uint64(secrets.randbits(64) | 1)


def number_within_events(labels: Labels, offsets: Offsets) -> Numbers:
    """Replace labels by 0, 1, … in each event, in order of first appearance."""
    numbers = np.empty(len(labels), np.int32)
    labels, offsets = _frozen(labels), _frozen(offsets)

    def number(first: int, last: int) -> None:
        own = offsets[first : last + 1]
        _number_events(labels, own, _HASH_FACTOR, _hash_table(_most_hits(own)), numbers)

    in_parallel(number, len(offsets) - 1)
    return numbers


def entropies(
    particles: Numbers, clusters: Labels, energy: Weights, usage: NDArray[np.uint8], offsets: Offsets, code: int
) -> NDArray[np.float64]:
    """Return a row per event, of its hits with this usage code: their count, energy, and three entropies.

    The entropies, in nats, are those of the particles, of the clusters, and of both together.
    """
    hits = _frozen(particles), _frozen(clusters), _frozen(energy), _frozen(usage)
    offsets = _frozen(offsets)
    result = np.zeros((len(offsets) - 1, 5))

    def fill(first: int, last: int) -> None:
        own = offsets[first : last + 1]
        size = _most_hits(own)
        room = tuple(np.empty(size, dtype) for dtype in (np.int32, np.int64, np.float64, np.int32, np.float64))
        _entropies(hits, own, code, _HASH_FACTOR, _hash_table(size), room, result[first:last])

    in_parallel(fill, len(result))
    return result


def _most_hits(offsets: Offsets) -> int:
    return int(np.diff(offsets).max(initial=0))


def _hash_table(keys: int) -> HashTable:
    return np.empty(4 * keys + 4, np.uint32)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles anew for writable arrays, so make all look like a bundle's mapped ones."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _number(keys: Labels, factor: np.uint64, table: HashTable, numbers: Numbers) -> int:
    """Number the distinct keys through a hash table of the rows where each first stands. Return their count."""
    bits = 2
    while 1 << bits < 2 * len(keys):
        bits += 1
    first_rows = table[: 1 << bits]  # counted from 1
    first_rows[:] = 0
    shift, last_slot = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    count = 0
    for row in range(len(keys)):
        key = keys[row]
        mixed = np.uint64(key) * factor
        slot = ((mixed ^ (mixed >> np.uint64(32))) * factor) >> shift
        while first_rows[slot] and keys[np.uint64(first_rows[slot] - 1)] != key:
            slot = (slot + np.uint64(1)) & last_slot
        if first_rows[slot]:
            numbers[row] = numbers[np.uint64(first_rows[slot] - 1)]
        else:
            first_rows[slot] = row + 1
            numbers[row] = count
            count += 1
    return count


@kernel
def _number_events(labels: Labels, offsets: Offsets, factor: np.uint64, table: HashTable, numbers: Numbers) -> None:
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        _number(labels[start:stop], factor, table, numbers[start:stop])


@kernel
def _entropy(numbers: Numbers, weights: NDArray[np.float64], sums: NDArray[np.float64]) -> float:
    sums[:] = 0
    for row in range(len(numbers)):
        sums[np.uint32(numbers[row])] += weights[row]
    total = 0.0
    for value in sums:
        total += value
    entropy = 0.0
    for value in sums:
        share = value / total
        if share > 0:
            entropy -= share * np.log(share)
    return entropy


@kernel
def _holds(usage: NDArray[np.uint8], code: int) -> bool:
    count = 0
    for row in range(len(usage)):  # without an early exit, this uses vector instructions
        count += usage[row] == code
    return count > 0


@kernel
def _entropies(
    hits: tuple[NDArray[Any], ...],
    offsets: Offsets,
    code: int,
    factor: np.uint64,
    table: HashTable,
    room: tuple[NDArray[Any], ...],
    result: NDArray[np.float64],
) -> None:
    all_particles, all_clusters, all_energy, all_usage = hits
    particles, keys, weights, numbers, sums = room
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        if not _holds(all_usage[start:stop], code):
            continue
        size, particle_count, energy = 0, 0, 0.0
        for row in range(start, stop):
            if all_usage[row] == code:
                particles[size], keys[size], weights[size] = all_particles[row], all_clusters[row], all_energy[row]
                particle_count = max(particle_count, particles[size] + 1)
                energy += weights[size]
                size += 1

        result[event, 0], result[event, 1] = size, energy
        result[event, 2] = _entropy(particles[:size], weights, sums[:particle_count])
        cluster_count = _number(keys[:size], factor, table, numbers)
        result[event, 3] = _entropy(numbers[:size], weights, sums[:cluster_count])
        for row in range(size):
            keys[row] = np.int64(numbers[row]) * particle_count + particles[row]
        cell_count = _number(keys[:size], factor, table, numbers)
        result[event, 4] = _entropy(numbers[:size], weights, sums[:cell_count])
