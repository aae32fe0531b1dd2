"""The jobs that score submissions, report on them and rank them."""

import hashlib
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from sqlalchemy import select

from caloarena.app.database import db
from caloarena.app.models import Job, Score, Scoring, Submission
from caloarena.app.rules import jobs
from caloarena.app.rules.competitions import stored_bundle
from caloarena.app.rules.ranking import rebuild_boards
from caloarena.app.rules.rescoring import switch_if_ready
from caloarena.app.storage import storage
from caloarena.scorer.bootstrap import replicates
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.custom import MetricCrashError, custom_scores
from caloarena.scorer.errors import SubmissionError
from caloarena.scorer.scoring import Evaluation
from caloarena.scorer.task import Truth, get_task
from caloarena.worker.leases import Claim, finishing


def score(claim: Claim) -> None:
    submission = _submission_of(claim.job)
    round_, competition = submission.round, submission.round.competition
    result = _compute(submission, round_.scoring)
    with finishing(claim):
        if result.scoring_id != round_.scoring.id:  # the truth or the metric changed meanwhile
            submission.status = "queued"
            jobs.enqueue_scoring(competition, submission)
            return
        db.session.add(result)
        submission.status = "scored"
        rebuild_boards(round_)
        jobs.enqueue("report", competition, submission=submission, scoring=round_.scoring)
        if round_.pending_scoring:
            jobs.enqueue("rescore", competition, submission=submission, scoring=round_.pending_scoring)


def rescore(claim: Claim) -> None:
    submission, scoring = _submission_of(claim.job), db.session.get_one(Scoring, claim.job.scoring_id)
    try:
        result = _compute(submission, scoring)
    except MetricCrashError:
        raise  # the job fails and holds the switch back, or a typing error in a metric would empty the boards
    except SubmissionError as error:
        result = Score(scoring_id=scoring.id, submission_id=submission.id, error=str(error))
    with finishing(claim):
        db.session.add(result)
        switch_if_ready(scoring)


def report(claim: Claim) -> None:
    result = db.session.get_one(Score, (claim.job.scoring_id, claim.job.submission_id))
    figures: dict[str, Any] | None = None
    if result.scoring.state == "active" and result.submission.file_key:
        truth = open_truth(result.scoring.bundle_key)
        predictions = truth.read_once(file_of(result.submission))
        figures = {
            split: [asdict(figure) for figure in truth.report(predictions, split)]
            for split in ("public", "private")
            if split in result.summary
        }
    with finishing(claim):
        result.report = figures


def board(claim: Claim) -> None:
    with finishing(claim) as job:
        for round_ in job.competition.rounds:
            rebuild_boards(round_)
            if round_.pending_scoring:  # an organizer may have left out the last file that it waited for
                switch_if_ready(round_.pending_scoring)


def open_truth(bundle_key: str) -> Truth:
    """Open a stored truth. The store is asked each time, since a host's cache may have dropped its files."""
    return _truth_at(stored_bundle(bundle_key, training=False).root)


@lru_cache(maxsize=4)
def _truth_at(root: Path) -> Truth:
    return Bundle.open(root).truth()  # stored files never change, so it can stay open


def file_of(submission: Submission) -> Path:
    if submission.file_key is None:
        raise SubmissionError("This file is no longer kept.")
    return storage().path(submission.file_key)


def _submission_of(job: Job) -> Submission:
    return db.session.get_one(Submission, job.submission_id)


def _compute(submission: Submission, scoring: Scoring) -> Score:
    task, truth = get_task(scoring.round.task), open_truth(scoring.bundle_key)
    result = Score(scoring_id=scoring.id, submission_id=submission.id)
    same_truth = select(Score).join(Scoring).where(Score.submission_id == submission.id, Score.error.is_(None))
    earlier = db.session.scalar(same_truth.where(Scoring.bundle_key == scoring.bundle_key, Scoring.state == "active"))
    if earlier and earlier.statistics_key and scoring.metric != earlier.scoring.metric:
        # Only the metric changes, so the stored statistics and the report still hold.
        result.statistics_key, result.report = earlier.statistics_key, earlier.report
        statistics = pl.read_parquet(storage().path(earlier.statistics_key))
    else:
        statistics = truth.statistics(file_of(submission))

    evaluation = Evaluation(task, statistics)
    result.summary, result.fingerprint = evaluation.summary(), _fingerprint(statistics)
    if scoring.custom_metric:
        values = custom_scores(scoring.custom_metric.source, task, truth, file_of(submission))
    else:
        values = {split: summary[scoring.metric] for split, summary in result.summary.items()}
        if column := task.metric(scoring.metric).column:
            scored = {split: part for split, part in evaluation.splits().items() if values[split] is not None}
            draws = {split: replicates(part, column).astype("<f8").tobytes() for split, part in scored.items()}
            result.public_replicates, result.private_replicates = draws.get("public"), draws.get("private")
    result.public, result.private = values.get("public"), values.get("private")
    result.statistics_key = result.statistics_key or _store(statistics)
    return result


def _store(statistics: pl.DataFrame) -> str:
    with TemporaryDirectory(dir=storage().incoming) as folder:
        statistics.write_parquet(path := Path(folder, "statistics.parquet"))
        return storage().put(path, "statistics")


def _fingerprint(statistics: pl.DataFrame) -> str:
    # Single precision hides the last digits, which can depend on the order of the file's rows.
    return hashlib.sha256(statistics.select(pl.selectors.numeric().cast(pl.Float32)).to_numpy().tobytes()).hexdigest()


def warm_up() -> None:
    replicates(pl.DataFrame({"value": [0.0]}), "value", resamples=1)
