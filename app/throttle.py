"""Rate limits on guessing passwords, registering and asking for reset mail. The database holds them for all processes.

An address gets a wide allowance, since a whole classroom may share it. The narrow one is for one name from one
address, so that a stranger's guesses use up the stranger's allowance and not the owner's.
"""

import hashlib
import ipaddress
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flask import has_request_context, request
from sqlalchemy import case, select, update

from caloarena.app import clock
from caloarena.app.database import db, upsert
from caloarena.app.models import Allowance
from caloarena.app.rules import text
from caloarena.app.rules.errors import LimitError


@dataclass(frozen=True)
class Rate:
    """`burst` tries at once, and one more every `seconds`."""

    name: str
    burst: int
    seconds: float


GUESSES = Rate("name and address", 10, 30)
GUESSES_AT_NAME = Rate("name", 50, 30)
GUESSES_FROM_ADDRESS = Rate("address", 500, 1)
REGISTRATIONS = Rate("registration", 500, 5)
RESETS_OF_NAME = Rate("reset of name", 3, 600)
RESETS_FROM_ADDRESS = Rate("reset from address", 200, 10)

# While many addresses are guessing at one name, a guess costs this many tries. The owner still gets in.
_COST_UNDER_ATTACK = 5


@contextmanager
def password_guess(name: str) -> Iterator[None]:
    """Count a guess, unless the block ends well. It is paid first, so that parallel guesses gain nothing."""
    name, address = text.name_key(name), _address()
    counted = [(GUESSES_AT_NAME, name, 1)] if _take(GUESSES_AT_NAME, name) else []
    charges = [
        (GUESSES, f"{address} {name}", 1 if counted else _COST_UNDER_ATTACK),
        (GUESSES_FROM_ADDRESS, address, 1),
    ]
    _charge("failed sign-ins", *charges)
    yield
    for rate, subject, cost in (*counted, *charges):
        refund = {"full_at": Allowance.full_at - cost * rate.seconds}
        db.session.execute(update(Allowance).filter_by(key=_key(rate, subject)).values(refund))
    db.session.commit()


def count_registration() -> None:
    _charge("new accounts from your network", (REGISTRATIONS, _address(), 1))


def count_reset(name: str) -> None:
    """Count a request for a reset link, whether or not the name exists."""
    _charge("reset requests", (RESETS_OF_NAME, text.name_key(name), 1), (RESETS_FROM_ADDRESS, _address(), 1))


def _charge(what: str, *charges: tuple[Rate, str, int]) -> None:
    """Take from all these allowances or from none."""
    for rate, subject, cost in charges:
        if not _take(rate, subject, cost):
            full_at = db.session.scalars(select(Allowance.full_at).filter_by(key=_key(rate, subject))).one()
            db.session.rollback()
            wait = max(1, math.ceil(full_at - clock.now().timestamp() - (rate.burst - cost) * rate.seconds))
            raise LimitError(f"There were too many {what}. Try again in {wait} s.", retry_after=wait)
    db.session.commit()


def _take(rate: Rate, subject: str, cost: int = 1) -> bool:
    now, price = clock.now().timestamp(), cost * rate.seconds
    first = upsert(Allowance).values(key=_key(rate, subject), full_at=now + price)
    later = first.on_conflict_do_update(
        index_elements=[Allowance.key],
        set_={"full_at": case((Allowance.full_at > now, Allowance.full_at), else_=now) + price},
        where=Allowance.full_at + price <= now + rate.burst * rate.seconds,
    )
    return db.session.scalar(later.returning(Allowance.key)) is not None


def _key(rate: Rate, subject: str) -> str:
    # Hashed, since people type their password into the name field.
    return hashlib.sha256(f"{rate.name} {subject}".encode(errors="replace")).hexdigest()


def _address() -> str:
    """Return the client's address or, for IPv6, its /64 network, all of which one host can use."""
    given = (request.remote_addr or "") if has_request_context() else ""
    try:
        address = ipaddress.IPv6Address(given)
    except ValueError:
        return given
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
