"""Run one claimed job, and settle whose fault it is if that fails."""

import logging
import time
from collections.abc import Callable
from pkgutil import resolve_name

from sqlalchemy.exc import DBAPIError

from caloarena.app.database import db
from caloarena.app.storage import storage
from caloarena.scorer.errors import CaloArenaError, SubmissionError
from caloarena.worker import leases
from caloarena.worker.leases import Claim, LeaseLostError

# By name, since polars and numba must not be loaded before the keeper forks.
HANDLERS = {
    "board": "scoring:board",
    "score": "scoring:score",
    "rescore": "scoring:rescore",
    "report": "scoring:report",
    "prepare": "organizing:prepare",
    "correct": "organizing:correct",
    "analysis": "organizing:analysis",
    "baseline": "baselines:baseline",
}

log = logging.getLogger(__name__)


def run_job(claim: Claim) -> None:
    started = time.perf_counter()
    log.info("%s started", claim)
    try:
        _attempt(claim)
        log.info("%s ended after %.2f s", claim, time.perf_counter() - started)
    except LeaseLostError:
        db.session.rollback()
        log.warning("%s is no longer this worker's; its result was dropped", claim)


def _attempt(claim: Claim) -> None:
    try:
        handler: Callable[[Claim], None] = resolve_name(f"caloarena.worker.{HANDLERS[claim.kind]}")
        handler(claim)
    except LeaseLostError:
        raise
    except SubmissionError as error:
        cause = f"{error} ({error.__cause__!r})" if error.__cause__ else str(error)
        leases.fail(claim, cause, failure="invalid", told_to_team=str(error))
    except CaloArenaError as error:
        leases.fail(claim, str(error))
    except Exception as error:
        # The storage is tried, since libraries report a full disk in many ways.
        is_outage = (isinstance(error, DBAPIError) and error.connection_invalidated) or not _storage_works()
        log.error("%s will be tried again: %r", claim, error, exc_info=not is_outage)
        leases.retry_later(claim, repr(error), counts=not is_outage)


def _storage_works() -> bool:
    try:
        storage().check()
    except OSError:
        return False
    return True
