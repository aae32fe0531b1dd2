"""Reference entries, which stand on the boards without a rank."""

from collections.abc import Sequence

from caloarena.app.database import db
from caloarena.app.models import Job, Round, Submission, Team
from caloarena.app.rules import jobs
from caloarena.app.rules.changes import Actor, organize, organizes, require_organizer
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.submissions import Upload, submit_benchmark


def run_baselines(actor: Actor, round_: Round, only: Sequence[str] = ()) -> Job:
    """Have workers run the shipped benchmarks of the round's task, or `only` these, and submit what they predict."""
    organize(actor, round_.competition, f"Ran {', '.join(only) or 'the shipped baselines'} on {round_.name}.")
    job = jobs.enqueue("baseline", round_.competition, arguments={"round_id": round_.id, "only": list(only)})
    db.session.commit()
    return job


def add_benchmark(actor: Actor, round_: Round, name: str, upload: Upload) -> Submission:
    require_organizer(actor, round_.competition)
    submission = submit_benchmark(round_, name, upload)
    organize(actor, round_.competition, f"Added submission {submission.id} as the benchmark {submission.team.name}.")
    db.session.commit()
    return submission


def mark_benchmark(actor: Actor, team: Team, *, is_benchmark: bool) -> None:
    action = f"Marked {team.name} as a benchmark." if is_benchmark else f"Gave {team.name} its rank back."
    organize(actor, team.competition, action)
    if not is_benchmark and not team.members:
        raise RuleError("A benchmark without members cannot be ranked. Disqualify it to take it off the boards.")
    if not is_benchmark and any(organizes(member.user, team.competition) for member in team.members):
        raise RuleError("A member of this team organizes the competition, so the team cannot be ranked.")
    team.is_benchmark = is_benchmark
    jobs.refresh_boards(team.competition)
    db.session.commit()
