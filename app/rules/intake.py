"""Take in organizers' data: files to prepare, zipped bundles, and corrected truths."""

import filecmp
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from werkzeug.utils import secure_filename

from caloarena.app.database import db
from caloarena.app.models import Competition, Job, Round
from caloarena.app.rules import jobs, text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.competitions import store_bundle, stored_bundle
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.submissions import Upload
from caloarena.app.storage import storage
from caloarena.scorer.bundle import MANIFEST_NAME, Bundle
from caloarena.scorer.errors import BundleError

MAX_DATA_BYTES = 64 * 2**30  # of one request, and of a bundle once unzipped
MOST_ZIPPED_FILES = 10_000


def request_round(
    actor: Actor, competition: Competition, name: str, files: Mapping[str, Sequence[Upload]], recipe: dict[str, Any]
) -> Job:
    """Have a worker make a round: from the zipped `bundle` in `files`, or from fields of `Sources` and a `recipe`."""
    arguments = {"name": text.line(name, "The round's name", 60, required=False), "recipe": recipe}
    return _request(actor, competition, "prepare", files, arguments, "Uploaded data for a new round.")


def request_correction(actor: Actor, round_: Round, upload: Upload, reason: str) -> Job:
    """Have a worker check a new truth, a solution table or a zipped bundle, and then start the rescore."""
    arguments = {"round_id": round_.id, "reason": text.line(reason, "The reason", 300, required=False)}
    action = f"Uploaded a new truth for {round_.name}."
    return _request(actor, round_.competition, "correct", {"truth": [upload]}, arguments, action)


def _request(
    actor: Actor,
    competition: Competition,
    kind: str,
    files: Mapping[str, Sequence[Upload]],
    arguments: dict[str, Any],
    action: str,
) -> Job:
    if not any(files.values()):
        raise RuleError("Choose at least one file.")
    with TemporaryDirectory(dir=storage().incoming) as staging:
        folder = Path(staging, "sources")
        for role, uploads in files.items():
            for index, upload in enumerate(uploads):
                # A folder for each, so that messages can call two files by the same name.
                (place := folder / role / f"{index:05}").mkdir(parents=True)
                upload.path.rename(place / (secure_filename(upload.name)[-120:] or "file"))
        key = storage().put(folder, "sources")
    organize(actor, competition, action)
    job = jobs.enqueue(kind, competition, arguments=arguments | {"key": key, "actor_id": actor and actor.id})
    db.session.commit()
    return job


def uploaded_files(key: str, role: str) -> list[Path]:
    return sorted(storage().path(key).glob(f"{role}/*/*"))


def is_zipped_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.rpartition("/")[2] == MANIFEST_NAME for name in archive.namelist())


def open_bundle(path: Path, scratch: Path) -> Bundle:
    """Open a bundle's folder, or unzip one into `scratch`. `zipfile` keeps every member inside, and makes no links."""
    if path.is_dir():
        return Bundle.open(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MOST_ZIPPED_FILES or sum(member.file_size for member in members) > MAX_DATA_BYTES:
                raise BundleError(f"A zipped bundle holds at most {MOST_ZIPPED_FILES:,} files and 64 GiB.")
            archive.extractall(scratch / "unzipped")
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise BundleError(f"{path.name} is neither a bundle's folder nor a zip of one: {error}") from error
    manifests = list(scratch.glob(f"unzipped/**/{MANIFEST_NAME}"))
    if len(manifests) != 1:
        raise BundleError(f"{path.name} must hold exactly one {MANIFEST_NAME}, and holds {len(manifests)}.")
    return Bundle.open(manifests[0].parent)


def store_corrected(round_: Round, truth: Path) -> str:
    """Store the round's bundle with another truth: from a solution table, or from a bundle with the same test set."""
    current = stored_bundle(round_.scoring.bundle_key)
    with TemporaryDirectory(dir=storage().incoming) as staging:
        corrected = Bundle(Path(staging, "bundle"), current.manifest)
        if truth.is_dir() or is_zipped_bundle(truth):
            other = open_bundle(truth, Path(staging))
            _check_same_test_set(current, other)
            shutil.copytree(other.private, corrected.private)
        else:
            shutil.copytree(current.private, corrected.private)
            current.truth().corrected(truth).save(corrected.private)
        corrected.manifest.write(corrected.root)
        shutil.copytree(current.public, corrected.public, copy_function=lambda old, new: Path(new).hardlink_to(old))
        return store_bundle(corrected, move=True)


def write_solution(round_: Round, out: Path) -> None:
    """Write the hidden labels for the operator to correct. Which events are public stays out of it."""
    bundle = stored_bundle(round_.scoring.bundle_key)
    table = bundle.truth().labels(next(bundle.public.glob("sample_submission*")))
    table.write_parquet(out) if out.suffix == ".parquet" else table.write_csv(out)
    organize(None, round_.competition, f"Wrote out the truth of {round_.name}.")
    db.session.commit()


def _check_same_test_set(current: Bundle, other: Bundle) -> None:
    # Issued ids count up from 0 in every bundle, so equal ids would not show that the hits are the same.
    old, new = (bundle.public / bundle.manifest.test_file for bundle in (current, other))
    same_rules = (current.manifest.task, current.manifest.options) == (other.manifest.task, other.manifest.options)
    if not same_rules or not filecmp.cmp(old, new, shallow=False):
        raise BundleError(
            "This bundle has another test set, so the submissions do not fit it. Prepare it from the same events, "
            "with the same options and --seed, or add it as a new round."
        )
