"""Kernels over each event's contingency table. Event `i` has the hits from `offsets[i]` to `offsets[i + 1]`."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.jit import in_parallel, kernel

Offsets = NDArray[np.int64]
Labels = NDArray[np.int64]
Numbers = NDArray[np.int32]  # labels that count from 0 within each event
Weights = NDArray[np.floating[Any]]

# Unpredictable, so that nobody can choose labels that collide. No result depends on it.
_HASH_FACTOR = np.uint64(secrets.randbits(64) | 1)


def number_within_events(labels: Labels, offsets: Offsets) -> Numbers:
    """Replace labels by 0, 1, … in each event, in order of first appearance."""
    numbers = np.empty(len(labels), np.int32)
    labels, offsets = _frozen(labels), _frozen(offsets)
    in_parallel(lambda a, b: _number_events(labels, offsets[a : b + 1], _HASH_FACTOR, numbers), len(offsets) - 1)
    return numbers


def entropies(
    particles: Numbers, clusters: Labels, energy: Weights, usage: NDArray[np.uint8], offsets: Offsets, code: int
) -> NDArray[np.float64]:
    """Return a row per event, of its hits with this usage code: their count, energy, and three entropies.

    The entropies, in nats, are those of the particles, of the clusters, and of both together.
    """
    hits = _frozen(particles), _frozen(clusters), _frozen(energy), _frozen(usage)
    offsets = _frozen(offsets)
    return np.concatenate(
        in_parallel(lambda a, b: _entropies(hits, offsets[a : b + 1], code, _HASH_FACTOR), len(offsets) - 1)
    )


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles anew for writable arrays, so make all look like a bundle's mapped ones."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _number(keys: Labels, factor: np.uint64, numbers: Numbers) -> int:
    """Number the distinct keys through a hash table of the rows where each first stands. Return their count."""
    bits = 2
    while 1 << bits < 2 * len(keys):
        bits += 1
    first_rows = np.zeros(1 << bits, np.uint32)  # counted from 1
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
def _number_events(labels: Labels, offsets: Offsets, factor: np.uint64, numbers: Numbers) -> None:
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        _number(labels[start:stop], factor, numbers[start:stop])


@kernel
def _entropy(numbers: Numbers, count: int, weights: NDArray[np.float64]) -> float:
    sums = np.zeros(count)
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
def _entropies(hits: tuple[NDArray[Any], ...], offsets: Offsets, code: int, factor: np.uint64) -> NDArray[np.float64]:
    all_particles, all_clusters, all_energy, all_usage = hits
    result = np.zeros((len(offsets) - 1, 5))
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        usage = all_usage[start:stop]
        size = 0
        for row in range(len(usage)):
            size += usage[row] == code
        if not size:
            continue

        particles, keys, weights = np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size)
        kept, particle_count, energy = 0, 0, 0.0
        for row in range(start, stop):
            if all_usage[row] == code:
                particles[kept], keys[kept], weights[kept] = all_particles[row], all_clusters[row], all_energy[row]
                particle_count = max(particle_count, particles[kept] + 1)
                energy += weights[kept]
                kept += 1

        numbers = np.empty(size, np.int32)
        result[event, 0], result[event, 1] = size, energy
        result[event, 2] = _entropy(particles, particle_count, weights)
        result[event, 3] = _entropy(numbers, _number(keys, factor, numbers), weights)
        for row in range(size):
            keys[row] = np.int64(numbers[row]) * particle_count + particles[row]
        result[event, 4] = _entropy(numbers, _number(keys, factor, numbers), weights)
    return result
