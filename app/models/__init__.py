"""The tables."""

from caloarena.app.models.accounts import Allowance, ApiToken, User
from caloarena.app.models.competitions import AuditEntry, Competition, Invite, Organizer, Page, Post, Round
from caloarena.app.models.jobs import Job, Worker
from caloarena.app.models.submissions import Board, CustomMetric, Score, Scoring, Submission
from caloarena.app.models.teams import Grant, Member, Team, Writeup

__all__ = [
    "Allowance",
    "ApiToken",
    "AuditEntry",
    "Board",
    "Competition",
    "CustomMetric",
    "Grant",
    "Invite",
    "Job",
    "Member",
    "Organizer",
    "Page",
    "Post",
    "Round",
    "Score",
    "Scoring",
    "Submission",
    "Team",
    "User",
    "Worker",
    "Writeup",
]
