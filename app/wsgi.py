"""Run the application under gunicorn."""

from flask import Flask
from gunicorn.app.base import BaseApplication

from caloarena.app.settings import Settings


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, object]) -> None:
        self.app, self.options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self.app


def run_web(app: Flask, listener: int) -> None:
    """Serve on a listening socket's descriptor. The app must not have used its database yet, as this forks."""
    config: Settings = app.extensions["settings"]
    options = {
        "bind": f"fd://{listener}",
        "worker_class": "gthread",
        "workers": config.web_processes,
        "threads": config.web_threads,
        "graceful_timeout": 10,
        "keepalive": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
    }
    _Server(app, options).run()
