"""The work queue. These rows are the truth; the broker only wakes the workers."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from caloarena.app import clock
from caloarena.app.database import Base
from caloarena.app.models.competitions import Competition
from caloarena.app.models.submissions import Submission


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "status", "priority", "due_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    submission_id: Mapped[int | None] = mapped_column(ForeignKey("submissions.id"), index=True)
    scoring_id: Mapped[int | None] = mapped_column(ForeignKey("scorings.id"), index=True)
    arguments: Mapped[dict[str, Any]] = mapped_column(default=dict)
    result: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)

    status: Mapped[str] = mapped_column(default="queued")  # queued, running, done, failed or cancelled
    priority: Mapped[int]
    due_at: Mapped[datetime]  # orders jobs of one priority; it delays none
    attempts: Mapped[int] = mapped_column(default=0)
    lease: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    worker: Mapped[str | None]

    stage: Mapped[str] = mapped_column(default="")
    progress: Mapped[float | None]
    error: Mapped[str | None]  # written for organizers
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    seconds: Mapped[float | None]  # that its last try took

    competition: Mapped[Competition] = relationship()
    submission: Mapped[Submission | None] = relationship()


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
