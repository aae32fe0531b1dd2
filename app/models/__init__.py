"""The tables."""

from caloarena.app.models.accounts import ApiToken, User
from caloarena.app.models.competitions import AuditEntry, Competition, Invite, Organizer, Page, Post, Round
from caloarena.app.models.jobs import Job, Worker
from caloarena.app.models.submissions import Board, CustomMetric, Score, Scoring, Submission
from caloarena.app.models.teams import Member, QuotaChange, Team, Writeup

__all__ = [
    "ApiToken",
    "AuditEntry",
    "Board",
    "Competition",
    "CustomMetric",
    "Invite",
    "Job",
    "Member",
    "Organizer",
    "Page",
    "Post",
    "QuotaChange",
    "Round",
    "Score",
    "Scoring",
    "Submission",
    "Team",
    "User",
    "Worker",
    "Writeup",
]
