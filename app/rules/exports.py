"""A round's boards, submissions and results as files. They hold only what the pages may show."""

import csv
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

from werkzeug.utils import secure_filename

from caloarena.app import replies
from caloarena.app.database import db
from caloarena.app.models import Round
from caloarena.app.rules import analysis, boards, results
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import NotFoundError
from caloarena.templates.standalone import render_figures

Record = Mapping[str, Any]

NAMES = (
    *(f"{table}.{form}" for table in ("public", "private", "submissions") for form in ("csv", "json")),
    "results.tex",
    "results.zip",
)

_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def available(round_: Round) -> list[str]:
    return [name for name in NAMES if round_.is_revealed or not name.startswith("private")]


def export(actor: Actor, round_: Round, name: str) -> bytes:
    """Return one of `NAMES`."""
    if name not in NAMES:
        raise NotFoundError(f"There is no export {name}. Choose from: {', '.join(NAMES)}.")
    content = _content(round_, name)
    organize(actor, round_.competition, f"Exported {name} of {round_.name}.")
    db.session.commit()
    return content


def _content(round_: Round, name: str) -> bytes:
    if name == "results.zip":
        return _archive(round_)
    return _latex(round_) if name == "results.tex" else _table_files(round_, name.partition(".")[0])[name]


def _table_files(round_: Round, table: str) -> dict[str, bytes]:
    """Write a board or the submissions in both forms."""
    if table == "submissions":
        records: Sequence[Record] = [replies.submission(result) for result in reversed(results.results_of(round_))]
        as_json = json.dumps({"submissions": records}).encode()
    else:
        board = boards.board_of(round_, table)
        records, as_json = [_flat(entry) for entry in board.content["entries"]], board.body
    return {f"{table}.csv": to_csv(records), f"{table}.json": as_json}


def _archive(round_: Round) -> bytes:
    figures, files = analysis.figures_of(round_), {"results.tex": _latex(round_)}
    for table in (*results.visible_splits(round_), "submissions"):
        files |= _table_files(round_, table)
    files["figures.html"] = render_figures(f"{round_.competition.title}: {round_.name}", figures).encode()
    for number, figure in enumerate(figures, 1):
        columns = figure["columns"]
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        files[f"figures/{number}-{secure_filename(figure['title']).lower()}.csv"] = to_csv(rows)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _flat(entry: Record) -> Record:
    flat: dict[str, Any] = {}
    for name, value in entry.items():
        if name in ("interval", "rank_range"):
            flat[f"{name}_low"], flat[f"{name}_high"] = value or (None, None)
        elif name == "metrics":
            flat |= {f"metric_{metric}": figure for metric, figure in value.items()}
        else:
            flat[name] = ", ".join(value) if name == "members" else value
    return flat


def to_csv(records: Sequence[Record]) -> bytes:
    out = io.StringIO()
    rows = [list(records[0]), *(list(record.values()) for record in records)] if records else [["team"]]
    # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_spreadsheet_text, row) for row in rows)
    return out.getvalue().encode()


def _spreadsheet_text(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _latex(round_: Round) -> bytes:
    board = boards.standing_board(round_).content
    heading = f"{board['metric']['label']} ({board['split']})".translate(_LATEX_ESCAPES)
    lines = [r"\begin{tabular}{rlrcc}", r"\hline", rf"Rank & Team & {heading} & 95\% interval & Tied with leader \\"]
    lines.append(r"\hline")
    for entry in board["entries"]:
        interval = "$[{:.5f}, {:.5f}]$".format(*entry["interval"]) if entry["interval"] else "--"
        tied = {True: "yes", False: "no", None: "--"}[entry["tied_with_leader"]]
        team = entry["team"].translate(_LATEX_ESCAPES) + (" (benchmark)" if entry["benchmark"] else "")
        lines.append(rf"{entry['rank'] or '--'} & {team} & ${entry['score']:.5f}$ & {interval} & {tied} \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""]).encode()
