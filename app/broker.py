"""The Celery application, on Redis or on a folder."""

import os
import ssl
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from celery import Celery
from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from caloarena.app.settings import Settings


class _FolderChannel(filesystem.Channel):
    """Kombu writes a message in place, where a worker can meet it empty, and lists them all to fetch one."""

    def _put(self, queue: str, payload: dict[str, Any], **_options: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, uuid.uuid4().hex)
        try:
            draft.write_text(dumps(payload))
            draft.rename(draft.with_suffix(f".{queue}"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        with os.scandir(self.data_folder_in) as entries:
            for path in (Path(entry) for entry in entries if entry.name.endswith(f".{queue}")):
                with suppress(FileNotFoundError, ValueError):  # taken by another process, or emptied by a power cut
                    text = path.read_text()
                    path.unlink()
                    return loads(text)
        raise Empty


class FolderTransport(filesystem.Transport):
    """The embedded broker: messages are files in the home folder."""

    Channel = _FolderChannel


def make_celery(config: Settings) -> Celery:
    celery = Celery("caloarena", set_as_current=False)
    celery.conf.update(
        task_default_queue="caloarena",
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,  # a process reads no message while it works, so it needs no limit
        worker_cancel_long_running_tasks_on_connection_loss=True,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
    )
    if config.broker_url:
        options = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5}
        celery.conf.update(broker_url=config.broker_url, broker_transport_options=options)
        if config.broker_url.startswith("rediss://") and "ssl_" not in config.broker_url:
            celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # kombu would accept any certificate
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
        )
    return celery
