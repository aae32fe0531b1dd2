"""The energy baselines."""

from caloarena.baselines.registry import Entry

ENTRIES = (Entry("sum", "The sum of the voxels", "sums:Sum", seconds=1),)
