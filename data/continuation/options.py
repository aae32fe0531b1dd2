"""The options that `prepare continuation` and `probe` share. Importing them loads no numeric library."""

from caloarena.data.hit_options import HIT_OPTIONS
from caloarena.data.preparer import Option
from caloarena.scorer.continuation.rules import Rules

MOST_PROBE_EVENTS = 2000

STUDY_OPTIONS = (
    Option("layer_gap", int, "Pair each hit with hits this many layers further.", Rules.layer_gap),
    Option(
        "distance_ratio",
        float,
        "In a triplet, the most by which the two candidates' distances may differ.",
        Rules.distance_ratio,
    ),
    Option("background", str, "The clusterID of hits that belong to no particle. They are left out."),
    *HIT_OPTIONS,
)
