"""The OpenAPI description. Paths, methods and access come from the routes; the rest is stated here."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from flask import Blueprint, current_app
from flask.typing import ResponseReturnValue
from pydantic import BaseModel
from werkzeug.routing import Rule

from caloarena.app import access
from caloarena.app.api.accounts import Credentials
from caloarena.app.api.competitions import Joining
from caloarena.app.api.schemas import FLAG, SCHEMAS, TEXT, WHOLE, Schema, by_split, many, maybe, record, ref
from caloarena.app.api.submissions import Finals
from caloarena.app.rules.submissions import LONGEST_KEY, LONGEST_NOTE

PREFIX = "/api/v1"
routes = Blueprint("openapi", __name__)

_BYTES: Schema = {"type": "string", "format": "binary"}
_NUMBER_IN_ADDRESS = WHOLE | {"minimum": 0, "maximum": 10**9 - 1}
_QUERY: dict[str, Schema] = {
    "Idempotency-Key": {
        "in": "header",
        "schema": TEXT | {"maxLength": LONGEST_KEY},
        "description": "Any new text. Sending the same file under it again gives the first id, and costs nothing.",
    },
    "round": {"schema": _NUMBER_IN_ADDRESS, "description": "By default, the latest round that has opened."},
    "split": {"schema": TEXT | {"enum": ["public", "private"], "default": "public"}},
}
_STATUSES = {
    206: "The range that was asked for.",
    304: "Unchanged since the ETag in `If-None-Match`.",
    400: "The request is malformed, or a rule refuses it.",
    401: "The token or password is missing or wrong.",
    403: "Not yours to see or do, or not yet.",
    404: "There is no such thing, or it is hidden from you.",
    409: "It conflicts with the present state.",
    413: "The body is too large.",
    416: "The range lies outside the file.",
    429: "A limit is used up. `Retry-After` gives the seconds to wait.",
    503: "The database is out of reach. Try again.",
    507: "The server's disk is full. Nothing was stored or charged.",
}
_ALWAYS = (400, 401, 403, 404, 503)


@dataclass(frozen=True)
class Operation:
    summary: str
    reply: Schema
    status: int = 200
    query: tuple[str, ...] = ()
    body: type[BaseModel] | Schema | None = None  # JSON, or a multipart form
    also: tuple[int, ...] = ()


OPERATIONS = {
    "accounts.me": Operation("Say whose token this is", record(name=TEXT, organizer=FLAG)),
    "accounts.create_token": Operation(
        "Make a token from a password", record(name=TEXT, token=TEXT), 201, body=Credentials, also=(429,)
    ),
    "competitions.index": Operation("List the competitions you can see", record(competitions=many(ref("Competition")))),
    "competitions.show": Operation("Describe a competition, your team and its limit", ref("CompetitionDetail")),
    "invitations.show": Operation(
        "Show where an invitation leads, and the rules there", record(slug=TEXT, title=TEXT, rules=TEXT)
    ),
    "competitions.join": Operation("Accept the rules and join", record(team=ref("Team")), body=Joining, also=(409,)),
    "competitions.files": Operation("List the data files", record(files=many(ref("File"))), query=("round",)),
    "competitions.download": Operation(
        "Download a data file, or a `Range` of it", _BYTES, query=("round",), also=(206, 304, 416)
    ),
    "leaderboard.show": Operation("Rank the teams", ref("Leaderboard"), query=("round", "split"), also=(304,)),
    "submissions.create": Operation(
        "Submit a file, to be scored in the background",
        record(id=WHOLE),
        202,
        query=("round", "Idempotency-Key"),
        body=record({"note": TEXT | {"maxLength": LONGEST_NOTE}}, file=_BYTES) | {"additionalProperties": True},
        also=(409, 429, 507),
    ),
    "submissions.index": Operation(
        "List your team's submissions, newest first", record(submissions=many(ref("Submission"))), query=("round",)
    ),
    "submissions.choose_finals": Operation(
        "Choose your team's final submissions", record(ids=many(WHOLE)), query=("round",), body=Finals
    ),
    "submissions.show": Operation("Follow a submission", ref("SubmissionDetail")),
    "submissions.report": Operation(
        "Get a submission's report figures, or null while there are none",
        record(report=maybe(by_split(many({"type": "object"})))),
    ),
    "submissions.download": Operation("Download a submitted file", _BYTES, also=(206, 304, 416)),
    "openapi.description": Operation("Get this description", {"type": "object"}),
}


@routes.get("/openapi.json")
@access.anyone
def description() -> ResponseReturnValue:
    paths: dict[str, Any] = {}
    for rule in current_app.url_map.iter_rules():
        if rule.endpoint.startswith("api."):
            path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule.removeprefix(PREFIX))
            for method in (rule.methods or set()) - {"HEAD", "OPTIONS"}:
                paths.setdefault(path, {})[method.lower()] = _describe(rule)
    return {
        "openapi": "3.1.0",
        "info": {"title": "CaloArena", "version": version("caloarena")},
        "servers": [{"url": PREFIX}],
        "paths": paths,
        "components": {"schemas": SCHEMAS, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _describe(rule: Rule) -> dict[str, Any]:
    name = rule.endpoint.removeprefix("api.")
    operation = OPERATIONS[name]
    is_public = vars(current_app.view_functions[rule.endpoint])["access_rule"] in ("anyone", "onlooker")
    in_path = [
        {"name": argument, "in": "path", "required": True, "schema": _NUMBER_IN_ADDRESS if converter else TEXT}
        for converter, argument in re.findall(r"<(int:)?(\w+)>", rule.rule)
    ]
    described = {
        "operationId": name.replace(".", "_"),
        "summary": operation.summary,
        "tags": [name.partition(".")[0]],
        "security": [{"token": []}, *([{}] if is_public else [])],
        "parameters": [*in_path, *({"name": key, "in": "query"} | _QUERY[key] for key in operation.query)],
        "responses": _responses(operation),
    }
    return described | ({"requestBody": _request_body(operation.body)} if operation.body else {})


def _request_body(body: type[BaseModel] | Schema) -> dict[str, Any]:
    is_form = isinstance(body, dict)
    schema = body if isinstance(body, dict) else body.model_json_schema()
    return {
        "required": "required" in schema,
        "content": {"multipart/form-data" if is_form else "application/json": {"schema": schema}},
    }


def _responses(operation: Operation) -> dict[str, Any]:
    media = "application/octet-stream" if operation.reply is _BYTES else "application/json"
    success = {"content": {media: {"schema": operation.reply}}}
    refusal = {"content": {"application/json": {"schema": ref("Error")}}}
    responses = {str(operation.status): {"description": "Success."} | success}
    for status in (*_ALWAYS, *operation.also, *([413] if operation.body else [])):
        content = {206: success, 304: {}}.get(status, refusal)
        responses[str(status)] = {"description": _STATUSES[status]} | content
    return responses
