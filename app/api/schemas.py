"""The shapes of the API's replies, in JSON Schema. Each is closed, so that a test notices any field beyond them."""

from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
WHOLE: Schema = {"type": "integer"}
NUMBER: Schema = {"type": "number"}
FLAG: Schema = {"type": "boolean"}
TIME: Schema = {"type": "string", "format": "date-time"}


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def many(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def maybe(schema: Schema, description: str = "") -> Schema:
    return {"anyOf": [schema, {"type": "null"}]} | ({"description": description} if description else {})


def record(optional: dict[str, Schema] | None = None, /, **required: Schema) -> Schema:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def by_split(item: Schema) -> Schema:
    return record({"public": item, "private": item}) | {"description": "`private` appears after the reveal."}


def _pair(item: Schema) -> Schema:
    return many(item) | {"minItems": 2, "maxItems": 2}


_COMPETITION = {
    "slug": TEXT,
    "title": TEXT,
    "url": TEXT,
    "task": maybe(TEXT, "That of the latest round that has opened."),
    "closes_at": maybe(TIME),
    "open": FLAG | {"description": "Whether anybody may join without an invitation."},
    "joined": FLAG,
}
_SUBMISSION = {
    "id": WHOLE,
    "round": WHOLE,
    "team": TEXT,
    "user": maybe(TEXT),
    "file_name": TEXT,
    "note": TEXT,
    "submitted_at": TIME,
    "late": FLAG,
    "final": FLAG,
    "status": TEXT | {"enum": ["queued", "scoring", "scored", "failed"]},
    "public_score": maybe(NUMBER),
    "error": maybe(TEXT),
}
_PRIVATE_SCORE = {"private_score": maybe(NUMBER, "Absent before the reveal.")}

SCHEMAS = {
    "Error": record(code=WHOLE, message=TEXT),
    "Competition": record(**_COMPETITION),
    "CompetitionDetail": record(
        **_COMPETITION,
        daily_limit=WHOLE,
        team_size=WHOLE,
        final_count=WHOLE,
        merge_deadline=maybe(TIME),
        rules=TEXT | {"description": "Markdown."},
        rounds=many(ref("Round")),
        team=maybe(ref("Team"), "Yours, once you have joined."),
    ),
    "Round": record(
        number=WHOLE,
        name=TEXT,
        task=TEXT,
        id_column=TEXT,
        opens_at=maybe(TIME),
        closes_at=maybe(TIME),
        reveals_at=maybe(TIME),
    ),
    "Team": record(name=TEXT, members=many(TEXT), quota=record(limit=WHOLE, used=WHOLE, left=WHOLE, resets_at=TIME)),
    "File": record(
        name=TEXT,
        description=TEXT,
        bytes=WHOLE,
        rows=WHOLE,
        columns=many(record(name=TEXT, description=TEXT, unit=TEXT)),
    ),
    "Submission": record(_PRIVATE_SCORE, **_SUBMISSION),
    "SubmissionDetail": record(_PRIVATE_SCORE, **_SUBMISSION, metrics=by_split({"type": "object"})),
    "Metric": record(name=TEXT, label=TEXT, better=maybe(TEXT | {"enum": ["higher", "lower"]})),
    "Leaderboard": record(
        round=WHOLE,
        split=TEXT | {"enum": ["public", "private"]},
        scoring_version=WHOLE,
        metric=ref("Metric"),
        secondary_metrics=many(ref("Metric")),
        entries=many(ref("Entry")),
    ),
    "Entry": record(
        {
            "public_rank": maybe(WHOLE, "On the private board only."),
            "rank_change": maybe(WHOLE, "Places gained from the public board, on the private board only."),
            "rank_range": maybe(_pair(WHOLE), "The best and worst plausible rank, on the private board only."),
        },
        rank=maybe(WHOLE, "Null for a benchmark."),
        team=TEXT,
        team_id=WHOLE,
        benchmark=FLAG,
        members=many(TEXT),
        description=maybe(TEXT, "What a shipped baseline does."),
        submissions=WHOLE,
        score=NUMBER,
        interval=maybe(_pair(NUMBER), "The 95% bootstrap interval; null for a metric without per-event statistics."),
        tied_with_leader=maybe(FLAG, "The leader is tied with itself."),
        metrics={"type": "object", "additionalProperties": maybe(NUMBER)},
        submission_id=WHOLE,
        submitted_at=TIME,
    ),
}
