"""Describe a shower by figures that no rotation about its axis changes."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from caloarena.data.energy.geometry import Geometry
from caloarena.data.energy.showers import MEV_PER_GEV, Voxels

_QUIET_SHARE = 0.15
_MAX_THRESHOLD_MEV = 2.5
_OFFSET_MEV = 30  # gives an empty shower a total to correct
_TYPICAL_RADIUS_MM = 50
_HIT_MEV = 2
_SPECTRUM_MEV = (0.1, 10_000)
_SPECTRUM_BINS = 12


def quiet_voxels(voxels: Voxels) -> NDArray[np.int64]:
    """Find the voxels that showers reach least often."""
    return np.argsort((voxels > 0).sum(axis=0), kind="stable")[: math.ceil(_QUIET_SHARE * voxels.shape[1])]


def suppress_zeros(voxels: Tensor, quiet: Tensor) -> Tensor:
    """Drop voxels near an event's own floor, which its quiet voxels show. In a sparse event that is zero."""
    floor = voxels[:, quiet].kthvalue(math.ceil(0.75 * len(quiet)), dim=1, keepdim=True).values
    return voxels * (voxels > (5 * floor).clamp(max=_MAX_THRESHOLD_MEV))


def describe(voxels: Tensor, mask: Tensor, geometry: Geometry) -> Tensor:
    """Return a row of features for each shower. The first is the logarithm of its total energy in GeV."""
    shares, shapes = [], []
    for layer, place in zip(geometry.layers, geometry.slices, strict=True):
        energies, grid = voxels[:, place], (-1, layer.n_alpha, layer.n_radial)
        working = mask[:, place].reshape(grid).mean(dim=1, dtype=torch.float32)
        # The working part of a ring stands in for its dead part.
        rings = energies.reshape(grid).sum(dim=1) / working.clamp(min=0.3)
        deposit, norm = rings.sum(dim=1, keepdim=True), energies.norm(dim=1, keepdim=True)
        radius = rings.new_tensor(np.log(np.convolve(layer.r_edges, [0.5, 0.5], "valid") / _TYPICAL_RADIUS_MM) / 2)
        shares.append((rings, deposit, norm))
        shapes += [
            (deposit / 10).log1p() / 4,
            torch.cat([norm, rings @ torch.stack([radius, radius.square()], dim=1)], dim=1) / (deposit + 5),
            (energies / (energies + _HIT_MEV)).reshape(grid).mean(dim=1),  # each ring's occupancy
            _spectrum(energies).log1p() / 2,
            1 - working,
            1 - working.mean(dim=1, keepdim=True),
        ]
    rings, layers, norms = (torch.cat(parts, dim=1) for parts in zip(*shares, strict=True))
    total = layers.sum(dim=1, keepdim=True) + _OFFSET_MEV
    fractions = [(rings / total).sqrt(), (layers / total).sqrt(), layers / total, norms / total]
    return torch.cat([(total / MEV_PER_GEV).log(), *fractions, *shapes], dim=1)


def _spectrum(energies: Tensor) -> Tensor:
    """Count voxels in bins of log energy, sharing each between its two nearest bins.

    Dense deposits are electromagnetic and sparse ones hadronic, and a calorimeter responds differently to the two.
    """
    low, high = map(math.log, _SPECTRUM_MEV)
    position = (energies.clamp(min=1e-6).log_() - low).mul_((_SPECTRUM_BINS - 1) / (high - low)).add_(1)
    below = position.clamp_(0, _SPECTRUM_BINS).long()
    upper_share = position - below
    counts = energies.new_zeros(len(energies), _SPECTRUM_BINS + 2)
    counts.scatter_add_(1, below, 1 - upper_share)[:, 1:].scatter_add_(1, below, upper_share)
    return counts[:, 1:-1]  # the first bin holds the empty voxels
