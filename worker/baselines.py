"""Run a shipped baseline as a benchmark, through the same command that a participant would use."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from caloarena.app.database import db
from caloarena.app.models import Job, Round, Submission, Team
from caloarena.app.rules import jobs
from caloarena.app.rules.competitions import stored_bundle
from caloarena.app.rules.submissions import Upload, submit_benchmark
from caloarena.app.storage import storage
from caloarena.scorer.errors import CaloArenaError
from caloarena.worker.leases import Claim, finishing, record


def baseline(claim: Claim) -> None:
    """Run the named baseline or, without a name, queue each benchmark of the round's task that it lacks."""
    arguments = claim.job.arguments
    round_ = db.session.get_one(Round, arguments["round_id"])
    if "name" in arguments:
        _predict(claim, round_, arguments["name"], arguments["summary"])
    else:
        _queue_all(claim, round_, arguments["only"])


def _queue_all(claim: Claim, round_: Round, only: list[str]) -> None:
    listed = [each for each in json.loads(_command("list", "--json")) if each["task"] == round_.task]
    wanted = [each for each in listed if (each["name"] in only if only else each["benchmark"])]
    if not wanted:
        raise CaloArenaError(f"The task {round_.task} ships no such baseline. Add a benchmark of your own.")
    with finishing(claim) as job:
        present = _present_baselines(round_)
        for turn, each in enumerate(each for each in wanted if each["available"] and each["name"] not in present):
            arguments = {"round_id": round_.id, "name": each["name"], "summary": each["summary"]}
            jobs.enqueue("baseline", round_.competition, arguments=arguments, turn=turn)
        if lacking := [each for each in wanted if not each["available"]]:
            job.result = {"notes": [f"Left out: {', '.join(each['name'] for each in lacking)}. {lacking[0]['hint']}"]}


def _present_baselines(round_: Round) -> set[str]:
    """Name those that are on the board or on their way there."""
    unfinished = select(Job.arguments).where(Job.kind == "baseline", Job.status.in_(jobs.UNFINISHED))
    predicting = {each.get("name") for each in db.session.scalars(unfinished) if each["round_id"] == round_.id}
    by_a_baseline = Submission.user_id.is_(None), Submission.note != ""  # organizers' own benchmarks have no note
    submitted = select(Team.name).join(Submission).where(Submission.round_id == round_.id, *by_a_baseline)
    return predicting | set(db.session.scalars(submitted.where(Submission.status != "failed")))


def _predict(claim: Claim, round_: Round, name: str, summary: str) -> None:
    bundle = stored_bundle(round_.scoring.bundle_key, training=False)
    record(claim, stage=f"Running {name}")
    with TemporaryDirectory(dir=storage().incoming) as folder:
        out = Path(folder, f"{name}.parquet")
        _command("predict", name, str(bundle.public / bundle.manifest.test_file), "--out", str(out))
        with finishing(claim):
            submit_benchmark(round_, name, Upload(out, out.name), summary)


def _command(*arguments: str) -> str:
    # Its own process keeps torch out of the worker, and runs at a lower priority than scoring.
    command = ["nice", sys.executable, "-P", "-m", "caloarena.cli", "baseline", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode < 0:  # killed, so another try may do better
        raise subprocess.CalledProcessError(done.returncode, command)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise CaloArenaError(f"`caloarena baseline {arguments[0]}` ended with status {done.returncode}. {last_line}")
    return done.stdout
