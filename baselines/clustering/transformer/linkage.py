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
            one, other = start, int(np.argmax(same[start]))
            while same[other].max() > same[one, other]:
                one, other = other, int(np.argmax(same[other]))
            if same[one, other] > threshold:
                total = weights[one] + weights[other]
                same[one] = same[:, one] = (weights[one] * same[one] + weights[other] * same[other]) / total
                same[one, one], weights[one] = -1, total
                labels[labels == other] = one
                closed = other
            else:
                closed = one
            same[closed] = same[:, closed] = -1
            is_open[closed] = False
    return labels
