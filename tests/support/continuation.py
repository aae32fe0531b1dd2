"""The continuation task written straight from its definition, one anchor at a time, and small events to run it on."""

from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from caloarena.data.preparer import Sources, prepare


def toy_events(events, *, seed=0, particles=4, hits_per_particle=40, layers=5):
    """Overlapping showers on a regular grid, with rows grouped by truth. Each particle has its own time."""
    rng = np.random.default_rng(seed)
    count = events * particles
    particle = np.repeat(np.arange(count), hits_per_particle)
    cells = (rng.normal(12, 2, (count, 2))[particle] + rng.normal(0, 2, (len(particle), 2))).round()
    layer = rng.integers(0, layers, len(particle))
    table = pd.DataFrame(
        {
            "event": particle // particles,
            "E": rng.exponential(0.1, len(particle)).astype(np.float32) + 0.002,
            "T": (12 + rng.normal(0, 1, count)[particle] + rng.normal(0, 0.3, len(particle))).astype(np.float32),
            "iz": layer,
            "posx": 5 * cells[:, 0] + 2.5,
            "posy": 5 * cells[:, 1] + 2.5,
            "posz": 365.0 + 20 * layer,
            "clusterID": particle % particles,
        }
    )
    return table.drop_duplicates(["event", "iz", "posx", "posy"]).reset_index(drop=True)


def sixteen_nearest(squares):
    """Ties go to the earlier hit."""
    last = min(15, len(squares) - 1)
    close = np.flatnonzero(squares <= np.partition(squares, last)[last])
    return close[np.argsort(squares[close], kind="stable")[:16]]


def plain_answers(hits, draws, *, layer_gap=1, distance_ratio=1.25):
    """Return each hit's candidates, the chosen (positive, negative) by anchor, and the coverage counts."""
    position, direction, label = hits.position, hits.direction, hits.columns["clusterID"]
    zeros = np.zeros(len(hits), int)
    keys = list(
        zip(*(hits.columns.get(name, zeros).tolist() for name in ("event", "system", "side", "iz")), strict=True)
    )
    layers = defaultdict(list)
    for hit, key in enumerate(keys):
        layers[key].append(hit)
    layers = {key: (np.array(own), position[own].T.copy(), direction[own].T.copy()) for key, own in layers.items()}

    candidates, triplets, coverage = [], {}, np.zeros(6, int)
    for anchor, (*section, layer) in enumerate(keys):
        coverage[0] += 1
        if (*section, layer + layer_gap) not in layers:
            candidates.append(np.empty(0, int))
            continue
        members, positions, directions = layers[(*section, layer + layer_gap)]
        lengths = ((positions - position[anchor, :, None]) ** 2).sum(axis=0)
        angles = ((directions - direction[anchor, :, None]) ** 2).sum(axis=0)
        near = np.union1d(sixteen_nearest(lengths), sixteen_nearest(angles))
        candidates.append(members[near])
        same = label[members] == label[anchor]
        positives, negatives = near[same[near]], near[~same[near]]
        coverage[1:5] += [1, same.any(), len(positives) > 0, len(positives) > 0 and len(negatives) > 0]
        if not len(positives) or not len(negatives):
            continue
        admissible = True
        for squares, floor in ((lengths, 1e-7), (angles, 1e-8)):
            one, other = np.sqrt(squares[positives])[:, None], np.sqrt(squares[negatives])
            admissible &= np.maximum(one, other) / np.maximum(np.minimum(one, other), floor) <= distance_ratio
        choices = np.argwhere(admissible)
        if len(choices):
            positive, negative = choices[int(draws[anchor] * len(choices))]
            triplets[anchor] = (members[positives[positive]], members[negatives[negative]])
            coverage[5] += 1
    return candidates, triplets, coverage.tolist()


def plain_metrics(hits, candidates, triplets, scores):
    """Return each metric per event, from scores that are listed anchor by anchor."""
    label, rows, first = hits.columns["clusterID"], [], 0
    for anchor, own in enumerate(candidates):
        score = dict(zip(own, scores[first : first + len(own)], strict=True))
        first += len(own)
        row = {"event": hits.columns["event"][anchor], "particle": label[anchor]}
        if len(own):
            right = {candidate for candidate in own if label[candidate] == label[anchor]}
            best = {candidate for candidate in own if score[candidate] == max(score.values())}
            row["top1_all_candidate_anchors"] = top1 = len(best & right) / len(best)
            if right:
                row["top1_positive_available"] = top1
            if 0 < len(right) < len(own):
                row["top1_competing"] = top1
        if anchor in triplets:
            positive, negative = (score[candidate] for candidate in triplets[anchor])
            row["triplet_accuracy"] = 0.5 if positive == negative else float(positive > negative)
        rows.append(row)
    return pd.DataFrame(rows).groupby(["event", "particle"]).mean().groupby("event").mean()


def plain_ranker(hits, features, triplets, events, c):
    """Return the weights on |h_anchor − h_candidate|, fitted on symmetric examples from these event ids."""
    table = pd.DataFrame({"anchor": list(triplets)})
    table = table.assign(event=hits.columns["event"][table.anchor], particle=hits.columns["clusterID"][table.anchor])
    table = table[table.event.isin(events)]
    weight = 1 / table.groupby(["event", "particle"]).anchor.transform("size")
    weight = (weight / table.groupby("event").particle.transform("nunique")).to_numpy()
    features = features.astype(float)
    positive, negative = (
        np.abs(features[table.anchor] - features[[triplets[anchor][side] for anchor in table.anchor]])
        for side in (0, 1)
    )
    scaler = StandardScaler().fit(np.vstack([positive, negative]))
    difference = scaler.transform(positive) - scaler.transform(negative)
    model = LogisticRegression(C=c, fit_intercept=False, tol=1e-10, max_iter=10_000)
    model.fit(np.vstack([difference, -difference]), np.repeat([1, 0], len(table)), np.tile(weight / weight.mean(), 2))
    return model.coef_[0] / scaler.scale_


def toy_bundle(folder, table, *, seed=1, **options):
    """Make a bundle that tests on all these events, and return it with its test hits, labelled again."""
    table.to_parquet(folder / "labelled.parquet")
    sources = Sources(test=[folder / "labelled.parquet"], options=options)
    bundle = prepare("continuation", sources, folder / "bundle", seed=seed)
    keys = ["E", "T", "iz", "posx", "posy"]
    return bundle, pd.read_parquet(bundle.public / "test.parquet").merge(
        table[[*keys, "clusterID"]], on=keys, validate="1:1"
    )


def true_scores(bundle, labelled):
    pairs, label = pd.read_parquet(bundle.public / "pairs.parquet"), labelled.set_index("uniqueID").clusterID
    return pd.DataFrame(
        {"pairID": pairs.pairID, "score": 1.0 * (label[pairs.anchor].array == label[pairs.candidate].array)}
    )
