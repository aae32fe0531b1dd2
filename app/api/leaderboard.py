"""The leaderboard, which is polled far more than anything else."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from flask import Blueprint, Response, current_app, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.models import Competition
from caloarena.app.parameters import round_number
from caloarena.app.rules import accounts, boards, viewers
from caloarena.app.rules.boards import Snapshot

routes = Blueprint("leaderboard", __name__)

RUSH_REQUESTS, RUSH_SECONDS = 10, 0.05
REUSE_SECONDS = 0.25


@dataclass
class _Traffic:
    """One board's recent requests. In a rush, one look at the database answers all who may see it, for a moment."""

    times: deque[float] = field(default_factory=lambda: deque(maxlen=RUSH_REQUESTS))
    reusable: tuple[float, set[str | None], Snapshot] | None = None

    def reuse(self, token: str | None) -> Snapshot | None:
        if self.reusable is None:
            return None
        until, admitted, snapshot = self.reusable
        if (now := time.monotonic()) >= until or (token and accounts.token_digest(token)) not in admitted:
            return None
        self.times.append(now)  # so that a rush which goes on is renewed by its next look at the database
        return snapshot

    def count(self, competition: Competition, snapshot: Snapshot) -> None:
        recent, now = self.times, time.monotonic()
        recent.append(now)
        if len(recent) == RUSH_REQUESTS and now - recent[0] < RUSH_SECONDS:
            self.times = deque(maxlen=RUSH_REQUESTS)
            self.reusable = now + REUSE_SECONDS, viewers.admitted_tokens(competition), snapshot


def _snapshot(slug: str) -> Snapshot:
    traffic: defaultdict[object, _Traffic] = current_app.extensions.setdefault("board_traffic", defaultdict(_Traffic))
    key = _, number, split = slug, round_number(), request.args.get("split", "public")
    if key in traffic and (snapshot := traffic[key].reuse(access.request_token())):
        return snapshot
    round_ = viewers.view(access.optional_user(), slug).round(number)
    snapshot = boards.board_of(round_, split)
    if round_.has_opened:  # until then it is the organizers' alone
        traffic[key].count(round_.competition, snapshot)
    return snapshot


@routes.get("/competitions/<slug>/leaderboard")
@access.anyone  # `_snapshot` checks who may see it
def show(slug: str) -> ResponseReturnValue:
    snapshot, asked = _snapshot(slug), request.headers
    headers = {"ETag": f'W/"{snapshot.revision}"', "Cache-Control": "private, no-cache", "Vary": "Accept-Encoding"}
    if "If-None-Match" in asked and request.if_none_match.contains_weak(snapshot.revision):
        return Response(status=304, headers=headers)
    if "Accept-Encoding" in asked and request.accept_encodings["gzip"]:
        return Response(snapshot.gzipped, headers=headers | {"Content-Encoding": "gzip"}, mimetype="application/json")
    return Response(snapshot.body, headers=headers, mimetype="application/json")
