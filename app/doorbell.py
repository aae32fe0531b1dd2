"""Wake the workers once a job is committed. A ring carries nothing, so a lost one loses nothing."""

import logging
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.transport import filesystem
from kombu.utils.json import dumps
from sqlalchemy import event
from sqlalchemy.orm import Session

from caloarena.app.database import db
from caloarena.app.settings import Settings, settings

TASK_NAME = "caloarena.run_next_job"
MOST_RINGS = 16  # a worker that finds more to do rings again

log = logging.getLogger(__name__)


class _AtomicChannel(filesystem.Channel):
    def _put(self, queue: str, message: Any, **_options: Any) -> None:
        # Kombu writes a message in place, where the worker can meet it empty and crash.
        draft = Path(self.data_folder_out, uuid.uuid4().hex)
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(f".{queue}.msg"))


class FolderTransport(filesystem.Transport):
    """The embedded broker: messages are files in the home folder."""

    Channel = _AtomicChannel


def make_celery(config: Settings) -> Celery:
    celery = Celery("caloarena", set_as_current=False)
    celery.conf.update(task_default_queue="caloarena", task_ignore_result=True, worker_enable_remote_control=False)
    if config.broker_url:
        celery.conf.update(
            broker_url=config.broker_url,
            broker_transport_options={"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5},
            worker_prefetch_multiplier=1,
        )
    else:
        folder = str(config.folder("broker"))
        celery.conf.update(
            broker_url="filesystem://localhost",
            broker_transport=f"{__name__}:FolderTransport",
            broker_transport_options={
                "data_folder_in": folder,
                "data_folder_out": folder,
                "control_folder": str(config.folder("broker-control")),
                "polling_interval": 0.05,
            },
            # With a limit, Celery's loop for polled transports pauses for two seconds between batches.
            worker_prefetch_multiplier=0,
        )
    return celery


@cache
def _sender(home: Path, broker_url: str) -> Celery:
    return make_celery(Settings(home=home, broker_url=broker_url))


def ring(times: int = 1) -> None:
    try:
        for _ in range(min(times, MOST_RINGS)):
            _sender(settings().home, settings().broker_url).send_task(TASK_NAME, retry=False, ignore_result=True)
    except Exception as error:  # whatever the broker's trouble is, idle workers will find the job
        log.warning("The broker cannot be reached: %s", error)


def ring_after_commit() -> None:
    db.session.info["rings"] = db.session.info.get("rings", 0) + 1


@event.listens_for(Session, "after_commit")
def _ring_for_committed_jobs(session: Session) -> None:
    if rings := session.info.pop("rings", 0):
        ring(rings)
