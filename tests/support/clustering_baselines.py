"""Shorthands for the clustering baselines' tests."""

import numpy as np
import pandas as pd

from caloarena.baselines.clustering.event import split_events
from caloarena.scorer.clustering.metrics import v_score


def score_of(baseline, hits):
    labels = baseline.predict(hits.drop(columns="clusterID"))["clusterID"]
    return v_score(hits["clusterID"], labels, energy=hits["E"], event=hits["event"]).score


def events_of(hits):
    return split_events({name: hits[name].to_numpy() for name in hits})[0]


def same_partition(first, second):
    return np.array_equal(pd.factorize(np.asarray(first))[0], pd.factorize(np.asarray(second))[0])


def hits_at(*hits):
    """Make one event from (E, x, y, layer) tuples."""
    frame = pd.DataFrame(hits, columns=["E", "posx", "posy", "iz"])
    return frame.assign(event=0, posz=365.0 + 20 * frame["iz"])
