"""Competitions, their rounds, and what organizers publish."""

from __future__ import annotations

import secrets
from datetime import datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from caloarena.app import clock
from caloarena.app.database import Base
from caloarena.app.models.accounts import User

if TYPE_CHECKING:
    from caloarena.app.models.submissions import Scoring


class Competition(Base):
    __tablename__ = "competitions"

    id: Mapped[int] = mapped_column(primary_key=True)
    slug: Mapped[str] = mapped_column(unique=True)
    title: Mapped[str]
    is_open: Mapped[bool] = mapped_column(default=False)  # otherwise by invitation
    daily_limit: Mapped[int] = mapped_column(default=20)
    team_size: Mapped[int] = mapped_column(default=5)
    final_count: Mapped[int] = mapped_column(default=2)
    accepts_late: Mapped[bool] = mapped_column(default=True)
    merge_deadline: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    rounds: Mapped[list[Round]] = relationship(back_populates="competition", order_by="Round.number")
    pages: Mapped[list[Page]] = relationship(order_by="Page.id", cascade="all, delete-orphan")

    @property
    def current_round(self) -> Round | None:
        """Return the latest round that has opened."""
        return next((round_ for round_ in reversed(self.rounds) if round_.has_opened), None)


class Organizer(Base):
    __tablename__ = "organizers"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True, index=True)

    user: Mapped[User] = relationship()


class Round(Base):
    """One test set with its dates and boards. Teams carry over from round to round."""

    __tablename__ = "rounds"
    __table_args__ = (UniqueConstraint("competition_id", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    number: Mapped[int]
    name: Mapped[str]
    task: Mapped[str]
    manifest: Mapped[dict[str, Any]]  # the bundle's, with each file's size in `bytes`
    opens_at: Mapped[datetime | None]  # not set: still a draft
    closes_at: Mapped[datetime | None]
    reveals_at: Mapped[datetime | None]

    competition: Mapped[Competition] = relationship(back_populates="rounds")
    scorings: Mapped[list[Scoring]] = relationship(back_populates="round", order_by="Scoring.version")

    @property
    def has_opened(self) -> bool:
        return clock.has_passed(self.opens_at)

    @property
    def has_closed(self) -> bool:
        return clock.has_passed(self.closes_at)

    @property
    def is_revealed(self) -> bool:
        return clock.has_passed(self.reveals_at)

    @property
    def scoring(self) -> Scoring:
        """Return the truth and metric that the boards show."""
        return next(scoring for scoring in self.scorings if scoring.state == "active")

    @property
    def pending_scoring(self) -> Scoring | None:
        return next((scoring for scoring in self.scorings if scoring.state == "pending"), None)


class Page(Base):
    __tablename__ = "pages"
    __table_args__ = (UniqueConstraint("competition_id", "slug"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    slug: Mapped[str]
    title: Mapped[str]
    body: Mapped[str]


class Invite(Base):
    __tablename__ = "invites"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: secrets.token_hex(12))
    label: Mapped[str] = mapped_column(default="")
    expires_at: Mapped[datetime]
    is_revoked: Mapped[bool] = mapped_column(default=False)

    competition: Mapped[Competition] = relationship()

    @property
    def is_valid(self) -> bool:
        return not self.is_revoked and not clock.has_passed(self.expires_at)


class Post(Base):
    """A topic or an announcement, or, with `topic_id`, a reply."""

    __tablename__ = "posts"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    topic_id: Mapped[int | None] = mapped_column(ForeignKey("posts.id"), index=True)
    author_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # not set: the operator
    title: Mapped[str] = mapped_column(default="")
    body: Mapped[str]
    is_announcement: Mapped[bool] = mapped_column(default=False)
    is_removed: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    author: Mapped[User | None] = relationship(lazy="joined")


class AuditEntry(Base):
    __tablename__ = "audit_entries"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    actor: Mapped[str]
    action: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
