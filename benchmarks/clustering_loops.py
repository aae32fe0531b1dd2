"""The peers of the K-means and anti-kT baselines: the usual loop over events, with the same libraries.

Usage: python -m benchmarks.clustering_loops kmeans|antikt TEST.parquet SUBMISSION.parquet
"""

import sys

import numpy as np
import pandas as pd

POSITION = ["posx", "posy", "posz"]


def kmeans(event: pd.DataFrame) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(min(40, len(event)), random_state=0).fit_predict(event[POSITION].to_numpy())


def antikt(event: pd.DataFrame) -> np.ndarray:
    import awkward as ak
    import fastjet

    position, energy = event[POSITION].to_numpy(float), event["E"].to_numpy(float)
    px, py, pz = position.T * (energy / np.linalg.norm(position, axis=1))
    particles = ak.zip({"px": px, "py": py, "pz": pz, "E": energy})
    jets = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.4))
    labels = np.empty(len(event), np.int32)
    for number, members in enumerate(jets.constituent_index().tolist()):
        labels[members] = number
    return labels


def main(name: str, test_file: str, out: str) -> None:
    cluster = {"kmeans": kmeans, "antikt": antikt}[name]
    hits = pd.read_parquet(test_file, columns=["uniqueID", "event", "E", *POSITION])
    labels = np.empty(len(hits), np.int32)
    for _, event in hits.groupby("event"):
        labels[event.index] = cluster(event)
    hits[["uniqueID"]].assign(clusterID=labels).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
