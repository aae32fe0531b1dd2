"""Draw a shower: a point at the centre of each voxel that has energy."""

import numpy as np

from caloarena.data.energy.manifest import TRAIN_SAMPLE
from caloarena.data.energy.showers import MEV_PER_GEV, open_showers
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.figures import EventDisplay

_CM_PER_MM = 0.1
_LAYER_PITCH_CM = 20.0  # a binning XML gives no depths


def training_event(bundle: Bundle, index: int) -> EventDisplay:
    with open_showers(bundle.public / TRAIN_SAMPLE, labelled=True) as file:
        index %= file.events
        geometry, event = file.geometry(), file.read(index, index + 1)
    centres = []
    for depth, layer in enumerate(geometry.layers):
        radius = np.convolve(layer.r_edges, [0.5, 0.5], "valid") * _CM_PER_MM
        alpha = -np.pi + 2 * np.pi * (np.arange(layer.n_alpha) + 0.5) / layer.n_alpha
        x, y = np.outer(np.cos(alpha), radius).ravel(), np.outer(np.sin(alpha), radius).ravel()
        centres.append(np.stack([x, y, np.full_like(x, depth * _LAYER_PITCH_CM), np.full_like(x, layer.id)]))
    hit = event.voxels[0] > 0
    x, y, z, layer_ids = np.concatenate(centres, axis=1)[:, hit].round(3)
    return EventDisplay(
        title=f"Training shower {index}: {event.labels[0] / MEV_PER_GEV:.4g} GeV (layers drawn evenly spaced)",
        x=x.tolist(),
        y=y.tolist(),
        z=z.tolist(),
        energy=(event.voxels[0, hit] / MEV_PER_GEV).tolist(),
        group=[f"layer {layer_id:.0f}" for layer_id in layer_ids],
    )
