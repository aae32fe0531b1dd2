"""The weighted V-score as it is usually written, with pandas and SciPy: the benchmark's peer and the tests' oracle.

python -m benchmarks.usual_scorer SOLUTION.parquet SUBMISSION.csv
"""

import json
import sys

import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import entropy


def measures(truth, predicted, energy) -> dict[str, float]:
    table = csr_array((energy.to_numpy(float), (pd.factorize(truth)[0], pd.factorize(predicted)[0])))
    of_truth, of_clusters = entropy(table.sum(axis=1)), entropy(table.sum(axis=0))
    information = of_truth + of_clusters - entropy(table.data)
    homogeneity = information / of_truth if of_truth > 0 else 1.0
    completeness = information / of_clusters if of_clusters > 0 else 1.0
    both = homogeneity + completeness
    v = 2 * homogeneity * completeness / both if both > 0 else 0.0
    return {"score": v, "homogeneity": homogeneity, "completeness": completeness}


def score(solution: pd.DataFrame, submission: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The pooled figure takes labels as they are, so it needs labels that differ between events."""
    hits = solution.merge(submission.rename(columns={"clusterID": "predicted"}), on="uniqueID")
    scores = {}
    for usage, part in hits.groupby("Usage"):
        events = [measures(e["clusterID"], e["predicted"], e["E"]) for _, e in part.groupby("event")]
        pooled = measures(part["clusterID"], part["predicted"], part["E"])["score"]
        scores[usage.lower()] = pd.DataFrame(events).mean().to_dict() | {"pooled_v_score": float(pooled)}
    return scores


if __name__ == "__main__":
    print(json.dumps(score(pd.read_parquet(sys.argv[1]), pd.read_csv(sys.argv[2]))))
