"""Teams and their members."""

from __future__ import annotations

import secrets
from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from caloarena.app import clock
from caloarena.app.database import Base
from caloarena.app.models.accounts import User
from caloarena.app.models.competitions import Competition


def new_join_code() -> str:
    return secrets.token_hex(6)


class Team(Base):
    __tablename__ = "teams"
    __table_args__ = (UniqueConstraint("competition_id", "name_key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    name: Mapped[str]
    name_key: Mapped[str]
    join_code: Mapped[str] = mapped_column(unique=True, default=new_join_code)
    is_benchmark: Mapped[bool] = mapped_column(default=False)  # on the board, but without a rank
    disqualified_for: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    competition: Mapped[Competition] = relationship()
    members: Mapped[list[Member]] = relationship(back_populates="team", order_by="Member.accepted_rules_at")


class Member(Base):
    """A participant, who is always in exactly one team."""

    __tablename__ = "members"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True, index=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    accepted_rules_at: Mapped[datetime] = mapped_column(default=clock.now)
    sits_out_until: Mapped[datetime | None]  # after leaving a team that had submitted

    team: Mapped[Team] = relationship(back_populates="members")
    user: Mapped[User] = relationship(lazy="joined")


class Grant(Base):
    """Extra submissions for one team, on the UTC day of `created_at`."""

    __tablename__ = "grants"

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    amount: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)


class Writeup(Base):
    """A team's account of its solution. A merged team keeps both of its parts' write-ups."""

    __tablename__ = "writeups"

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    text: Mapped[str] = mapped_column(default="")
    code_key: Mapped[str | None]
    code_name: Mapped[str | None]
    updated_at: Mapped[datetime] = mapped_column(default=clock.now, onupdate=clock.now)

    team: Mapped[Team] = relationship()
