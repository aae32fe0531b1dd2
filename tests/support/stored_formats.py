"""Write a tiny installation, a bundle of each task and a model, as this release stores them.

    python -m tests.support.stored_formats

Run it when a format's version rises, and commit the new archive. Those of released versions never change.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from caloarena.app import backup, database
from caloarena.app.rules import competitions
from caloarena.baselines import model_file
from caloarena.baselines.registry import get_entry
from caloarena.data.energy.geometry import Geometry, Layer
from caloarena.data.preparer import Progress, Sources, prepare
from caloarena.scorer import bundle as bundle_format
from caloarena.scorer.scoring import score
from tests.support import bundles, continuation, energy
from tests.support.workers import installation

FOLDER = Path(__file__).parents[1] / "stored"
BASELINE = "kmeans-b"


def current_archive():
    versions = database.known_versions()[-1], bundle_format.FORMAT_VERSION, model_file.FORMAT_VERSION
    return FOLDER / "database-{}-bundle-{}-model-{}.zip".format(*versions)


def predicted_score(model, bundle):
    baseline = get_entry(BASELINE).load(model)
    return score(next(baseline.predict_file(bundle.public / "test.parquet")), bundle)["public"]["score"]


def _clustering(folder):
    bundles.labelled_hits(events=12).write_parquet(folder / "hits.parquet")
    bundle = prepare("clustering", Sources([folder / "hits.parquet"], test_fraction=0.5), folder / "bundle", seed=1)
    return bundle, bundles.answer(bundle, 0.2)


def _energy(folder):
    geometry = Geometry((Layer(0, (0, 1, 2), 1), Layer(1, (0, 1, 2), 4)))
    (folder / "binning.xml").write_text(geometry.to_xml())
    showers = energy.write_calochallenge(folder / "showers.hdf5", *energy.toy_showers(200, geometry.voxels))
    sources = Sources([showers], geometry=folder / "binning.xml", test_fraction=0.5)
    bundle = prepare("energy", sources, folder / "bundle", seed=1)
    truth = pl.read_parquet(bundle.private / "solution.parquet")
    return bundle, truth.select("id", pl.col("energy") * np.random.default_rng(0).normal(1, 0.1, len(truth)))


def _continuation(folder):
    events = continuation.toy_events(8, particles=3, hits_per_particle=15, layers=3)
    bundle, labelled = continuation.toy_bundle(folder, events)
    truth = pl.from_pandas(continuation.true_scores(bundle, labelled))
    return bundle, truth.with_columns(pl.col("score") + np.random.default_rng(0).normal(size=len(truth)).round(2))


def write(scratch):
    root, expected = scratch / "archive", {"scores": {}}
    (root / "answers").mkdir(parents=True)
    with installation(scratch / "home") as arena:
        ada = arena.person("ada")
        for make in (_clustering, _energy, _continuation):
            (folder := scratch / make.__name__).mkdir()
            bundle, answer = make(folder)
            task = bundle.manifest.task
            shutil.copytree(bundle.root, root / "bundles" / task)
            answer.write_csv(file := root / "answers" / f"{task}.csv")
            expected["scores"][task] = {split: each["score"] for split, each in score(file, bundle).items()}

            competitions.add_competition(None, bundle, task, is_open=True)
            ada.join(task).upload((bundle.public / "sample_submission.csv").read_bytes(), task)
        arena.work()
        for task in expected["scores"]:  # these stay in the queue
            ada.upload((root / "answers" / f"{task}.csv").read_bytes(), task)
        backup.back_up(root / "installation", Progress())
    shutil.rmtree(root / "installation/secrets")

    entry = get_entry(BASELINE)
    entry.save(entry.create().fit_files([scratch / "_clustering/hits.parquet"]), root / "model.safetensors")
    expected["model"] = predicted_score(
        root / "model.safetensors", bundle_format.Bundle.open(root / "bundles/clustering")
    )
    shutil.copy(get_entry("embedding-ranker").shipped_model, root / "on_backbone.safetensors")
    (root / "expected.json").write_text(json.dumps(expected, indent=2))
    return shutil.make_archive(current_archive().with_suffix(""), "zip", root)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(write(Path(scratch)))
