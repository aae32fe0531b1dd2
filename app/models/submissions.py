"""Submissions, the ways they are scored, their scores and the boards."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from caloarena.app import clock
from caloarena.app.database import Base
from caloarena.app.models.accounts import User
from caloarena.app.models.competitions import Round
from caloarena.app.models.teams import Team


class Submission(Base):
    __tablename__ = "submissions"
    __table_args__ = (Index(None, "team_id", "created_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    round_id: Mapped[int] = mapped_column(ForeignKey("rounds.id"), index=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"))
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    file_key: Mapped[str | None]  # not set once the file is dropped
    file_name: Mapped[str]
    file_bytes: Mapped[int] = mapped_column(BigInteger)
    note: Mapped[str] = mapped_column(default="")
    idempotency_key: Mapped[str | None]  # the sender's name for this upload, so that sending it again adds nothing
    status: Mapped[str] = mapped_column(default="queued")  # queued, scoring, scored or failed
    failure: Mapped[str | None]  # invalid, too_costly, fault or cancelled
    error: Mapped[str | None]  # written for the team
    is_charged: Mapped[bool] = mapped_column(default=True)
    is_final: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)  # when the upload ended

    round: Mapped[Round] = relationship()
    team: Mapped[Team] = relationship()
    user: Mapped[User | None] = relationship()

    @property
    def is_late(self) -> bool:
        deadline = self.round.closes_at
        return deadline is not None and self.created_at >= deadline and not self.team.is_benchmark

    @property
    def is_pending(self) -> bool:
        return self.status in ("queued", "scoring")


class CustomMetric(Base):
    """A Kaggle-style `score()` function. Only the operator's command line writes this table."""

    __tablename__ = "custom_metrics"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    name: Mapped[str]
    better: Mapped[str]
    source: Mapped[str]


class Scoring(Base):
    """One version of a round's truth and ranking metric. Exactly one is active, and at most one pending."""

    __tablename__ = "scorings"
    __table_args__ = (UniqueConstraint("round_id", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    round_id: Mapped[int] = mapped_column(ForeignKey("rounds.id"))
    version: Mapped[int]
    state: Mapped[str]  # pending, active, retired or abandoned
    bundle_key: Mapped[str]
    metric: Mapped[str]
    label: Mapped[str]
    better: Mapped[str]  # higher or lower
    custom_metric_id: Mapped[int | None] = mapped_column(ForeignKey("custom_metrics.id"))
    reason: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    round: Mapped[Round] = relationship(back_populates="scorings")
    custom_metric: Mapped[CustomMetric | None] = relationship()


class Score(Base):
    """A submission's result under one scoring. Read it through `rules.results`, which hides the private half."""

    __tablename__ = "scores"

    scoring_id: Mapped[int] = mapped_column(ForeignKey("scorings.id"), primary_key=True)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True, index=True)
    public: Mapped[float | None]
    private: Mapped[float | None]
    error: Mapped[str | None]  # why a file that was scored before is invalid under this scoring
    summary: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True)  # by split
    report: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)  # figures by split
    # Bootstrap replicates of the ranking metric, as little-endian doubles.
    public_replicates: Mapped[bytes | None] = mapped_column(deferred=True)
    private_replicates: Mapped[bytes | None] = mapped_column(deferred=True)
    statistics_key: Mapped[str | None]
    fingerprint: Mapped[str | None]  # equal for equal solutions, however their files are sorted or packed
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    scoring: Mapped[Scoring] = relationship()
    submission: Mapped[Submission] = relationship()


class Board(Base):
    """A leaderboard as the JSON that the API sends. Workers write it, so that requests compute nothing."""

    __tablename__ = "boards"

    round_id: Mapped[int] = mapped_column(ForeignKey("rounds.id"), primary_key=True)
    split: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[str]  # a digest of the body
    body: Mapped[bytes] = mapped_column(deferred=True)
