"""Wake the workers once a job is committed. Workers also poll, so a lost ring loses only a second."""

import logging
from contextlib import suppress
from functools import cache
from queue import Full, Queue
from threading import Thread

from sqlalchemy import event
from sqlalchemy.orm import Session

from caloarena.app.database import db
from caloarena.app.settings import Settings, settings

TASK_NAME = "caloarena.run_jobs"
MOST_WAITING_RINGS = 16

log = logging.getLogger(__name__)


def ring_after_commit() -> None:
    db.session.info["rings"] = db.session.info.get("rings", 0) + 1


@event.listens_for(Session, "after_commit")
def _ring_for_committed_jobs(session: Session) -> None:
    with suppress(Full):
        for _ in range(session.info.pop("rings", 0)):
            _outbox().put_nowait(settings())


@cache
def _outbox() -> Queue[Settings]:
    """Start the thread that rings, so that no request waits for a broker that has gone silent."""
    outbox = Queue[Settings](MOST_WAITING_RINGS)
    Thread(target=_send, args=(outbox,), daemon=True).start()
    return outbox


def _send(outbox: Queue[Settings]) -> None:
    from caloarena.app.broker import make_celery

    last, was_reachable = None, True
    while True:
        config = outbox.get()
        try:
            if config is not last:
                celery, last = make_celery(config), config
            celery.send_task(TASK_NAME, retry=False, ignore_result=True)
            was_reachable = True
        except Exception as error:  # whatever the broker's trouble is
            if was_reachable:
                log.warning("The broker cannot be reached, so workers will find their jobs by polling: %s", error)
            was_reachable = False
