"""An installation inside the test's process, whose jobs run when the test says so."""

import contextvars
import io
import re
from contextlib import contextmanager
from functools import cache

from flask.testing import FlaskClient
from sqlalchemy import event
from werkzeug.security import generate_password_hash

from caloarena.app.database import db
from caloarena.app.factory import open_installation
from caloarena.app.rules import accounts, competitions
from caloarena.app.web import with_routes
from caloarena.worker import leases
from caloarena.worker.tasks import run_job
from tests.support.bundles import answer_csv

PASSWORD = "correct horse"


@cache
def _password_hash():
    return generate_password_hash(PASSWORD, "pbkdf2:sha256:1")  # the real cost would add a second to every test


class _Browser(FlaskClient):
    def open(self, *args, **kwargs):
        # Outside the test's app context, so that each request has its own session and `g`, as on a server.
        db.session.rollback()
        return contextvars.Context().run(super().open, *args, **kwargs | {"buffered": True})


class Person:
    """Somebody with a browser and an API token, or a visitor without an account."""

    def __init__(self, arena, name=None, organizer=False):
        self.arena, self.name, self.browser = arena, name, arena.app.test_client()
        self.user = self.token = self._csrf = None
        if name:
            self.user = accounts.create_user(name, None, organizer=organizer)
            self.user.password_hash = _password_hash()
            self.token = accounts.create_token(self.user, "test")
            assert self.post("/sign-in", name=name, password=PASSWORD).status_code == 302
            self._csrf = None

    def api(self, method, path, **options):
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | options.pop("headers", {})
        return self.browser.open(f"/api/v1{path}", method=method, headers=headers, **options)

    def get(self, path, **options):
        return self.browser.get(path, **options)

    def csrf_token(self):
        self._csrf = self._csrf or re.search(r'name="csrf_token" value="([^"]+)"', self.get("/sign-in").text)[1]
        return self._csrf

    def post(self, path, /, **fields):
        return self.browser.post(path, data={"csrf_token": self.csrf_token()} | fields)

    def join(self, slug="school", **body):
        assert self.api("POST", f"/competitions/{slug}/join", json=body).status_code == 200
        return self

    def upload(self, content, slug="school", query=""):
        file = (io.BytesIO(content), "answer.csv")
        return self.api("POST", f"/competitions/{slug}/submissions{query}", data={"file": file})

    def submit(self, wrong=0.0, seed=0, slug="school"):
        """Upload an answer with this share of wrong hits, and return its id."""
        reply = self.upload(answer_csv(self.arena.bundle, wrong, seed), slug)
        assert reply.status_code == 202, reply.text
        return reply.json["id"]

    def submission(self, submission_id):
        return self.api("GET", f"/submissions/{submission_id}").json

    def board(self, split="public", slug="school"):
        return self.api("GET", f"/competitions/{slug}/leaderboard?split={split}").json["entries"]

    def quota(self, slug="school"):
        return self.api("GET", f"/competitions/{slug}").json["team"]["quota"]


class Arena:
    def __init__(self, settings, bundle):
        self.settings, self.bundle = settings, bundle
        self.app = with_routes(open_installation(settings))
        self.app.test_client_class = _Browser

    def person(self, name=None, organizer=False):
        return Person(self, name, organizer)

    def competition(self, slug="school", owner=None, **choices):
        return competitions.add_competition(owner and owner.user, self.bundle, slug, **{"is_open": True} | choices)

    def work(self, most=10_000):
        """Run waiting jobs through the worker's own code, and return their kinds."""
        db.session.rollback()
        kinds = []
        while len(kinds) < most:
            with self.app.app_context():
                if not (claim := leases.claim_next("test")):
                    break
                run_job(claim)
                kinds.append(claim.kind)
        return kinds

    @contextmanager
    def counting_queries(self):
        statements = []

        def count(_connection, _cursor, statement, *_):
            statements.append(statement)

        event.listen(db.engine, "before_cursor_execute", count)
        yield statements
        event.remove(db.engine, "before_cursor_execute", count)
