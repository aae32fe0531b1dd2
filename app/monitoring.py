"""Health, readiness and Prometheus metrics. The figures come from the database, so any web process has them all."""

import ipaddress
import logging
import secrets
import shutil
from collections.abc import Callable, Iterator

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from caloarena.app import access, clock
from caloarena.app.database import db
from caloarena.app.models import Job, Submission
from caloarena.app.rules.console import live_workers
from caloarena.app.rules.jobs import KINDS, UNFINISHED
from caloarena.app.settings import settings
from caloarena.app.storage import storage

SCORING_BUCKETS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0)

routes = Blueprint("health", __name__)

log = logging.getLogger(__name__)


@routes.get("/healthz")
@access.anyone
def health() -> ResponseReturnValue:
    return {"status": "ok"}


@routes.get("/readyz")
@access.anyone
def readiness() -> ResponseReturnValue:
    """Tell whether an upload would be accepted, which takes neither a worker nor the broker."""
    parts = {"database": _works(lambda: db.session.scalar(select(Job.id).limit(1))), "storage": _works(storage().check)}
    return parts | {"workers": len(live_workers()) if parts["database"] else None}, 200 if all(parts.values()) else 503


@routes.get("/metrics")
@access.anyone
def metrics() -> ResponseReturnValue:
    if not _may_scrape():
        return {"code": 403, "message": "Send the header 'Authorization: Bearer CALOARENA_METRICS_TOKEN'."}, 403
    return Response(generate_latest(_Figures()), content_type=CONTENT_TYPE_LATEST)


def _works(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except (SQLAlchemyError, OSError) as error:
        log.warning("Not ready: %s", getattr(error, "orig", error))
        return False
    return True


def _may_scrape() -> bool:
    if token := settings().metrics_token:
        return secrets.compare_digest((access.request_token() or "").encode(errors="replace"), token.encode())
    # Behind a proxy on this host, everybody would seem to be local.
    may_be_proxied = settings().base_url or "X-Forwarded-For" in request.headers or "Forwarded" in request.headers
    return not may_be_proxied and ipaddress.ip_address(request.remote_addr or "0.0.0.0").is_loopback


class _Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        unfinished = select(Job.status, Job.kind, func.count(), func.min(Job.created_at))
        rows = db.session.execute(unfinished.where(Job.status.in_(UNFINISHED)).group_by(Job.status, Job.kind)).all()
        counts = {(status, kind): count for status, kind, count, _ in rows}
        waits = {kind: (clock.now() - first).total_seconds() for status, kind, _, first in rows if status == "queued"}
        yield _gauge("queue_depth", "Jobs that wait", "kind", {kind: counts.get(("queued", kind), 0) for kind in KINDS})
        yield _gauge(
            "jobs_running", "Jobs that run", "kind", {kind: counts.get(("running", kind), 0) for kind in KINDS}
        )
        yield _gauge("oldest_wait_seconds", "Age of the oldest waiting job", "kind", dict.fromkeys(KINDS, 0.0) | waits)

        state = func.coalesce(Submission.failure, Submission.status)
        states = dict.fromkeys(("queued", "scoring", "scored", "invalid", "too_costly", "fault", "cancelled"), 0.0)
        states.update(db.session.execute(select(state, func.count()).group_by(state)).all())
        yield _gauge("submissions", "Submissions by state", "state", states)

        yield _scoring_times()
        yield GaugeMetricFamily("caloarena_workers", "Workers seen in the last 20 s", len(live_workers()))
        free = shutil.disk_usage(storage().incoming).free
        yield GaugeMetricFamily("caloarena_disk_free_bytes", "Room for uploads on this host", free)


def _gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"caloarena_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _scoring_times() -> Metric:
    within = (func.count().filter(Job.seconds <= bound) for bound in SCORING_BUCKETS)
    query = select(func.sum(Job.seconds), *within, func.count(Job.seconds)).where(Job.kind == "score")
    total, *counts = db.session.execute(query.where(Job.status == "done")).one()
    buckets = list(zip([*map(str, SCORING_BUCKETS), "+Inf"], counts, strict=True))
    return HistogramMetricFamily("caloarena_scoring_seconds", "Time from claim to score", buckets, total or 0)
