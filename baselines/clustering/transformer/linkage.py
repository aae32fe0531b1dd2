"""From the probabilities that pairs of hits share a particle to clusters."""

import numpy as np
from numpy.typing import NDArray

from caloarena.baselines.clustering.event import Floats
from caloarena.scorer.jit import kernel


@kernel
def link(same: Floats, weights: Floats, threshold: float) -> NDArray[np.int64]:
    """Merge the two likeliest clusters until no two exceed the threshold, and return a label for each hit.

    Two clusters' probability is the weighted mean over their pairs of hits. SciPy's average linkage has no weights.
    """
    count = len(weights)
    same, weights = same.copy(), weights.copy()
    np.fill_diagonal(same, -1)
    labels = np.arange(count)
    is_open = np.ones(count, np.bool_)
    for start in range(count):
        while is_open[start]:
            # Follow best partners to a mutual pair. Merging it first gives the same tree as merging the best of all.
            one, other = start, np.argmax(same[start])
            while same[other].max() > same[one, other]:
                one, other = other, np.argmax(same[other])
            if same[one, other] <= threshold:
                is_open[one] = False
                same[:, one] = -1
                continue
            total = weights[one] + weights[other]
            for third in range(count):
                if is_open[third]:
                    mean = (weights[one] * same[one, third] + weights[other] * same[other, third]) / total
                    same[one, third] = same[third, one] = mean
                    same[third, other] = -1
                if labels[third] == other:
                    labels[third] = one
            same[one, one], weights[one], is_open[other] = -1, total, False
    return labels
