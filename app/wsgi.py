"""Run the application under gunicorn."""

import math

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http.errors import ParseException
from werkzeug.exceptions import ClientDisconnected

from caloarena.app.settings import Settings
from caloarena.app.uploads import clear_leftovers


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
    # What reading a chunked body raises when it breaks off.
    app.register_error_handler(ParseException, lambda _: app.handle_http_exception(ClientDisconnected()))

    def after_start(_process: object) -> None:
        with app.app_context():
            clear_leftovers()  # this process may replace one that was killed

    options = {
        "bind": f"fd://{listener}",
        "worker_class": "gthread",
        "workers": config.web_processes,
        "threads": config.web_threads,
        "graceful_timeout": math.ceil(config.stop_seconds),
        "post_worker_init": after_start,
        "secure_scheme_headers": {},  # only the setting for trusted proxies decides whom to believe
        "keepalive": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
    }
    _Server(app, options).run()
