"""The long jobs that organizers ask for."""

import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from caloarena.app.database import db
from caloarena.app.models import Round, Submission, User
from caloarena.app.rules import boards, competitions, intake, rescoring
from caloarena.app.rules.changes import Actor
from caloarena.app.storage import storage
from caloarena.data import preparer
from caloarena.worker.leases import Claim, finishing, record
from caloarena.worker.scoring import file_of, open_truth

MOST_COMPARED_TEAMS = 12


class _JobProgress(preparer.Progress):
    def __init__(self, claim: Claim) -> None:
        self.claim, self.notes, self._due = claim, list[str](), 0.0

    def update(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.5
            record(self.claim, stage=stage, progress=done / total if total else None)

    def note(self, message: str) -> None:
        self.notes.append(message)


def prepare(claim: Claim) -> None:
    arguments, progress = claim.job.arguments, _JobProgress(claim)
    key, recipe = arguments["key"], arguments["recipe"]
    with TemporaryDirectory(dir=storage().incoming) as scratch:
        if zipped := intake.uploaded_files(key, "bundle"):
            bundle = intake.open_bundle(zipped[0], Path(scratch))
        else:
            sources = preparer.Sources(
                labelled=intake.uploaded_files(key, "labelled"),
                train=intake.uploaded_files(key, "train"),
                test=intake.uploaded_files(key, "test"),
                solution=intake.uploaded_files(key, "solution"),
                geometry=next(iter(intake.uploaded_files(key, "geometry")), None),
                test_fraction=recipe["test_fraction"],
                public_fraction=recipe["public_fraction"],
                options=recipe["options"],
            )
            bundle = preparer.prepare(recipe["task"], sources, Path(scratch, "bundle"), progress=progress)
        bundle_key = competitions.store_bundle(bundle, move=True)
    with finishing(claim) as job:
        competitions.new_round(_actor(claim), job.competition, bundle_key, arguments["name"])
        job.result = {"notes": progress.notes}
    storage().delete(key)


def correct(claim: Claim) -> None:
    arguments = claim.job.arguments
    round_ = db.session.get_one(Round, arguments["round_id"])
    rescoring.check_can_rescore(round_)
    bundle_key = intake.store_corrected(round_, intake.uploaded_files(arguments["key"], "truth")[0])
    with finishing(claim):
        rescoring.start_rescore(_actor(claim), round_, bundle_key=bundle_key, reason=arguments["reason"])
    storage().delete(arguments["key"])


def analysis(claim: Claim) -> None:
    """Compare the solutions of the leading entries."""
    round_ = db.session.get_one(Round, claim.job.arguments["round_id"])
    entries = boards.standing_board(round_).content["entries"]
    leading = sorted(entries, key=lambda entry: entry["benchmark"])[:MOST_COMPARED_TEAMS]
    files = {entry["team"]: file_of(db.session.get_one(Submission, entry["submission_id"])) for entry in leading}
    figures = open_truth(round_.scoring.bundle_key).compare(files) if len(files) > 1 else []
    with finishing(claim) as job:
        job.result = {"figures": [asdict(figure) for figure in figures]}


def _actor(claim: Claim) -> Actor:
    actor_id = claim.job.arguments["actor_id"]
    return None if actor_id is None else db.session.get_one(User, actor_id)
