"""Replace a round's truth or ranking metric. The boards switch in one step, once every score is ready."""

from collections.abc import Sequence

from sqlalchemy import Select, exists, func, select, update

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Competition, CustomMetric, Job, Round, Score, Scoring, Submission
from caloarena.app.rules import jobs, text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import ConflictError, NotFoundError, RuleError
from caloarena.app.rules.ranking import rebuild_boards
from caloarena.scorer.task import get_task

# Making every report again can take hours, and those of new submissions should not wait for that. This is a week.
_BEHIND_NEW_FILES = 7 * 24 * 60


def custom_metrics(competition: Competition) -> Sequence[CustomMetric]:
    return db.session.scalars(
        select(CustomMetric).filter_by(competition_id=competition.id).order_by(CustomMetric.id)
    ).all()


def install_metric(competition: Competition, name: str, source: str, better: str) -> None:
    """Store code that workers will run. It takes no actor, since only the operator may: no route may call this."""
    from caloarena.scorer.custom import load_metric

    name = text.line(name, "The metric's name", 60)
    if any(name == metric.name for round_ in competition.rounds for metric in get_task(round_.task).metrics):
        raise ConflictError(f"{name} is the name of a built-in metric.")
    load_metric(source)
    organize(None, competition, f"Installed the custom metric {name}.")
    db.session.add(CustomMetric(competition_id=competition.id, name=name, source=source, better=better))
    db.session.commit()


def ranking_metrics(round_: Round) -> dict[str, str]:
    """Return the name and label of each metric that can rank this round."""
    built_in = {metric.name: metric.label for metric in get_task(round_.task).metrics if metric.better}
    return built_in | {metric.name: metric.name for metric in custom_metrics(round_.competition)}


def new_scoring(round_: Round, bundle_key: str, metric: str, state: str) -> Scoring:
    """Add the round's next scoring version. The caller holds the lock and commits."""
    custom = {installed.name: installed for installed in custom_metrics(round_.competition)}.get(metric)
    scoring = Scoring(
        version=len(round_.scorings) + 1,
        state=state,
        bundle_key=bundle_key,
        metric=metric,
        label=_label_of(round_, metric),
        better=custom.better if custom else get_task(round_.task).metric(metric).better,
        custom_metric=custom,
    )
    round_.scorings.append(scoring)
    db.session.flush()
    return scoring


def check_can_rescore(round_: Round, metric: str | None = None) -> None:
    """Refuse what `start_rescore` would, before a new truth is read and stored."""
    if round_.pending_scoring:
        raise ConflictError("A rescore of this round is still running. Wait for it, or abandon it.")
    _label_of(round_, metric or round_.scoring.metric)


def start_rescore(
    actor: Actor, round_: Round, *, bundle_key: str | None = None, metric: str | None = None, reason: str = ""
) -> Scoring:
    """Score everything again, with another stored bundle or metric where one is given. It costs teams nothing."""
    reason = text.line(reason, "The reason", 300, required=False)
    changes = [*(["a new truth"] if bundle_key else []), *([f"the metric {metric}"] if metric else [])]
    action = f"Started rescoring {round_.name} with {' and '.join(changes) or 'no change'}. {reason}"
    organize(actor, round_.competition, action.strip())
    check_can_rescore(round_, metric)
    current = round_.scoring
    scoring = new_scoring(round_, bundle_key or current.bundle_key, metric or current.metric, "pending")
    scoring.reason = reason
    jobs.enqueue_each("rescore", scoring, db.session.scalars(_not_yet_scored(scoring).order_by(Submission.id)).all())
    switch_if_ready(scoring)
    db.session.commit()
    return scoring


def abandon_rescore(actor: Actor, round_: Round) -> None:
    organize(actor, round_.competition, f"Abandoned the rescore of {round_.name}.")
    if (scoring := round_.pending_scoring) is None:
        raise RuleError("No rescore of this round is running.")
    scoring.state = "abandoned"
    unfinished = update(Job).where(Job.scoring_id == scoring.id, Job.status.in_((*jobs.UNFINISHED, "failed")))
    db.session.execute(unfinished.values(status="cancelled", lease=None, finished_at=clock.now()))
    db.session.commit()


def still_to_rescore(scoring: Scoring) -> int:
    return db.session.scalar(select(func.count()).select_from(_not_yet_scored(scoring).subquery())) or 0


def switch_if_ready(scoring: Scoring) -> None:
    """Make a pending scoring the active one if nothing is left to score. The caller holds the lock and commits."""
    if scoring.state != "pending" or db.session.scalar(select(_not_yet_scored(scoring).exists())):
        return
    round_ = scoring.round
    round_.scoring.state = "retired"
    scoring.state = "active"
    rebuild_boards(round_)
    without_report = (
        select(Score.submission_id).filter_by(scoring_id=scoring.id, error=None).where(Score.report.is_(None))
    )
    newest_first = db.session.scalars(without_report.order_by(Score.submission_id.desc())).all()
    jobs.enqueue_each("report", scoring, newest_first, turn=_BEHIND_NEW_FILES)


def _label_of(round_: Round, metric: str) -> str:
    if metric not in (choices := ranking_metrics(round_)):
        raise NotFoundError(f"There is no ranking metric {metric}. Choose from: {', '.join(choices)}.")
    return choices[metric]


def _not_yet_scored(scoring: Scoring) -> Select[int]:
    return (
        select(Submission.id)
        .where(Submission.round_id == scoring.round_id, Submission.status == "scored", Submission.file_key.is_not(None))
        .where(~exists().where(Score.scoring_id == scoring.id, Score.submission_id == Submission.id))
    )
