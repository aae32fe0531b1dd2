"""The energy baselines."""

from caloarena.baselines.registry import Entry

_TORCH = ("torch",)

ENTRIES = (
    Entry("sum", "The sum of the voxels", "sums:Sum", seconds=1),
    Entry("calibrated-sum", "A sum with a fitted weight for each layer", "sums:CalibratedSum", seconds=1, trained=True),
    Entry("boosting", "Gradient-boosted trees on the layer sums", "boosting:Boosting", seconds=2, trained=True),
    Entry("m10", "Layer-gated Transformer, trained on dead voxels", "gated:M10", seconds=4, needs=_TORCH, trained=True),
    Entry(
        "m11",
        "Layer-gated Transformer, trained on dead voxels, blocks and layers",
        "gated:M11",
        seconds=5,
        needs=_TORCH,
        trained=True,
    ),
    Entry(
        "m12c",
        "Layer-gated Transformer with a correction for dead layers",
        "gated:M12C",
        seconds=4,
        needs=_TORCH,
        trained=True,
    ),
    Entry(
        "routed",
        "m11 or m12c for each dead layer, as validation chose",
        "routed:Routed",
        seconds=5,
        needs=_TORCH,
        trained=True,
        benchmark=False,
    ),
    Entry("robust", "A mixture density network on ring sums", "robust:Robust", seconds=4, needs=_TORCH, trained=True),
)
