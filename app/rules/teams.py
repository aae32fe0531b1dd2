"""Joining a competition, and forming teams."""

from itertools import count

from sqlalchemy import delete, exists, select, update

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Competition, Grant, Invite, Member, Submission, Team, User, Writeup
from caloarena.app.models.teams import new_join_code
from caloarena.app.rules import jobs, quota, text
from caloarena.app.rules.changes import lock, organizes
from caloarena.app.rules.errors import ConflictError, ForbiddenError, NotFoundError, RuleError
from caloarena.app.rules.viewers import team_of, view

LONGEST_NAME = 60


def valid_invite(code: str, user: User | None) -> Invite:
    """Find an invitation. A spent one still works for those who have joined, who keep it as their bookmark."""
    invite = db.session.scalar(select(Invite).where(Invite.code == code))
    if invite is None or not (invite.is_valid or (user and team_of(user, invite.competition))):
        raise NotFoundError("This invitation has expired or was withdrawn. Ask the organizers for a new one.")
    return invite


def join(user: User, slug: str, invite_code: str | None = None) -> Team:
    """Accept the rules and enter as a team of one. Joining again changes nothing."""
    competition = valid_invite(invite_code, user).competition if invite_code else view(user, slug).competition
    if competition.slug != slug:
        raise NotFoundError("This invitation is for another competition.")
    lock(competition)
    if (team := team_of(user, competition)) is None:
        team = _team_of_one(user, competition)
        db.session.add(Member(competition_id=competition.id, user_id=user.id, team=team))
    db.session.commit()
    return team


def rename(user: User, competition: Competition, name: str) -> None:
    name = text.line(name, "The team name", LONGEST_NAME)
    team = locked_team(user, competition)
    if find_team(competition, name) not in (None, team):
        raise ConflictError(f"Another team is already called {name}.")
    team.name, team.name_key = name, text.name_key(name)
    jobs.refresh_boards(competition)
    db.session.commit()


def renew_join_code(user: User, competition: Competition) -> None:
    locked_team(user, competition).join_code = new_join_code()
    db.session.commit()


def merge(user: User, competition: Competition, join_code: str) -> Team:
    """Move the user's whole team, with its submissions, into the team that has this code."""
    team = _changeable_team(user, competition)
    host = db.session.scalar(
        select(Team).where(Team.competition_id == competition.id, Team.join_code == join_code.strip().lower())
    )
    if host is None:
        raise NotFoundError("No team in this competition has that join code.")
    _check_merge(team, host)
    picks = db.session.scalars(
        select(Submission).where(Submission.team_id.in_((team.id, host.id)), Submission.is_final)
    )
    kept: dict[int, int] = {}
    for pick in sorted(picks, key=lambda pick: pick.team_id != host.id):
        kept[pick.round_id] = kept.get(pick.round_id, 0) + 1
        pick.is_final = kept[pick.round_id] <= competition.final_count
    for table in (Member, Submission, Grant, Writeup):
        db.session.execute(update(table).where(table.team_id == team.id).values(team_id=host.id))
    db.session.execute(delete(Team).where(Team.id == team.id))
    jobs.refresh_boards(competition)
    db.session.commit()
    return host


def leave(user: User, competition: Competition) -> Team:
    """Start again as a team of one. The submissions stay behind, and today's allowance with them."""
    team = _changeable_team(user, competition)
    if len(team.members) == 1:
        raise RuleError("You are your team's only member.")
    has_submitted = db.session.scalar(select(exists().where(Submission.team_id == team.id, Submission.is_charged)))
    alone = _team_of_one(user, competition)
    member = db.session.get_one(Member, (competition.id, user.id))
    member.team = alone
    if has_submitted:
        member.sits_out_until = quota.quota_of(team).resets_at
    team.join_code = new_join_code()
    jobs.refresh_boards(competition)
    db.session.commit()
    return alone


def find_team(competition: Competition, name: str) -> Team | None:
    query = select(Team).where(Team.competition_id == competition.id, Team.name_key == text.name_key(name))
    return db.session.scalar(query)


def benchmark_team(competition: Competition, name: str) -> Team:
    """Find or make the memberless team under which a benchmark stands. The caller holds the lock and commits."""
    name = text.line(name, "The benchmark's name", LONGEST_NAME)
    return _new_team(competition, name, is_benchmark=True, reuse_benchmark=True)


def locked_team(user: User, competition: Competition) -> Team:
    """Take the competition's lock, then find the user's team, which a merge may just have changed."""
    lock(competition)
    return active_team(team_of(user, competition))


def active_team(team: Team | None) -> Team:
    if team is None:
        raise ForbiddenError("Join this competition first.")
    if team.disqualified_for is not None:
        raise ForbiddenError(f"Your team is disqualified: {team.disqualified_for}")
    return team


def teams_are_fixed(competition: Competition) -> bool:
    """Tell whether it is too late to change teams. A merge changes closed rounds' boards too, so by default it is."""
    closed = [round_.has_closed for round_ in competition.rounds]
    if competition.merge_deadline is None:
        return any(closed)
    return clock.has_passed(competition.merge_deadline) or (any(closed) and all(closed))


def _changeable_team(user: User, competition: Competition) -> Team:
    team = locked_team(user, competition)
    if teams_are_fixed(competition):
        raise ForbiddenError("The deadline for team changes has passed.")
    return team


def _check_merge(team: Team, host: Team) -> None:
    competition = team.competition
    if host is team:
        raise RuleError("That is your own team's code. Give it to the people who should join you.")
    if host.disqualified_for is not None or host.is_benchmark or team.is_benchmark:
        raise ForbiddenError("Benchmarks and disqualified teams cannot merge.")
    if (size := len(team.members) + len(host.members)) > competition.team_size:
        raise ConflictError(f"Together you would be {size}, and a team has at most {competition.team_size} members.")
    opened = min((r.opens_at for r in competition.rounds if r.opens_at and r.has_opened), default=clock.now())
    days = (clock.now() - clock.start_of_day(opened)).days + 1
    used = sum(quota.used_in_all(each) - quota.extras_used(each) for each in (team, host))
    if used > days * competition.daily_limit:
        raise ConflictError(
            f"Together you have made {used} submissions, and one team could have made only "
            f"{days * competition.daily_limit} by now. Submit less for a day, then try again."
        )


def _team_of_one(user: User, competition: Competition) -> Team:
    # Organizers know the truth, so they can try everything but take no rank.
    return _new_team(competition, user.name, is_benchmark=organizes(user, competition))


def _new_team(competition: Competition, wanted: str, *, is_benchmark: bool, reuse_benchmark: bool = False) -> Team:
    for attempt in count(1):
        name = wanted if attempt == 1 else f"{wanted} ({attempt})"
        if (holder := find_team(competition, name)) is None:
            break
        if reuse_benchmark and holder.is_benchmark and not holder.members:
            return holder
    team = Team(competition=competition, name=name, name_key=text.name_key(name), is_benchmark=is_benchmark)
    db.session.add(team)
    db.session.flush()
    return team
