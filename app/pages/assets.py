"""Static files. All are served from here, compressed and cacheable, since a school's network may be poor."""

import gzip
import hashlib
import mimetypes
from dataclasses import dataclass
from functools import cache, cached_property

from flask import Blueprint, Response, abort, request, send_file, url_for
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.settings import settings
from caloarena.templates.standalone import static_files

routes = Blueprint("assets", __name__)


@dataclass(frozen=True)
class _Asset:
    content: bytes

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:12]

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.content, 6)


@cache
def _asset(name: str) -> _Asset:
    return _Asset(static_files()[name].read_bytes())


@routes.app_template_global()
def asset_url(name: str) -> str:
    return url_for("assets.static", name=name, v=_asset(name).version)


@routes.get("/static/<name>")
@access.anyone
def static(name: str) -> ResponseReturnValue:
    if name not in static_files():
        abort(404)
    asset, compress = _asset(name), bool(request.accept_encodings["gzip"])
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if compress:
        headers["Content-Encoding"] = "gzip"
    return Response(
        asset.gzipped if compress else asset.content, headers=headers, mimetype=mimetypes.guess_type(name)[0]
    )


@routes.get("/client/<name>")
@access.anyone
def client_wheel(name: str) -> ResponseReturnValue:
    wheel = settings().offered_wheel
    if wheel is None or name != wheel.name:
        abort(404)
    return send_file(wheel, as_attachment=True)
