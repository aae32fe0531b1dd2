"""The leaderboard with 500 teams and 10,000 submissions, beside an empty route on the same server. Needs wrk."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import requests
from sqlalchemy import insert, select

from benchmarks.timing import time_call
from caloarena.app.database import db
from caloarena.app.factory import open_installation
from caloarena.app.models import Score, Submission
from caloarena.app.rules import accounts, competitions, teams
from caloarena.app.rules.ranking import rebuild_boards
from caloarena.app.settings import Settings
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.scoring import score
from tests.support.bundles import answer, answer_csv, small_bundle
from tests.support.server import Server

SLUG = "crowd"
BOARD = f"/competitions/{SLUG}/leaderboard"


def fill(home: Path, bundle: Bundle, team_count: int, each: int) -> list[str]:
    """Make a private competition with random scores, written straight into the database, and return the tokens."""
    rng, summary, tokens = np.random.default_rng(0), score(answer(bundle, 0.3), bundle), []
    with open_installation(Settings(home=home)).app_context():
        competition = competitions.add_competition(None, bundle, SLUG, is_open=True, daily_limit=1000)
        round_ = competition.rounds[0]
        for number in range(team_count):
            user = accounts.create_user(f"user{number}", None)
            tokens.append(accounts.create_token(user, "benchmark"))
            row = {"round_id": round_.id, "team_id": teams.join(user, SLUG).id, "user_id": user.id, "status": "scored"}
            db.session.execute(insert(Submission), [row | {"file_name": "a.csv", "file_bytes": 1}] * each)
        for submission_id in db.session.scalars(select(Submission.id)).all():
            draws = rng.normal(value := rng.uniform(0.2, 0.7), 0.01, 1000).tobytes()
            scores = {"public": value, "private": value, "public_replicates": draws, "private_replicates": draws}
            db.session.add(Score(scoring_id=round_.scoring.id, submission_id=submission_id, summary=summary, **scores))
        competition.is_open = False
        rebuild_boards(round_)
        db.session.commit()
    return tokens


def rate(url: str, script: Path, seconds: int, *headers: str) -> float:
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", str(script), *(f"-H{header}" for header in headers), url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec: +(\S+)", report)[0])


def write_script(path: Path, tokens: list[str]) -> Path:
    """Make wrk send each request with the next team's token."""
    path.write_text(
        f"local tokens, requests, turn = {{{','.join(map(repr, tokens))}}}, {{}}, 0\n"
        "function init() for i, token in ipairs(tokens) do\n"
        "  wrk.headers['Authorization'] = 'Bearer ' .. token; requests[i] = wrk.format() end end\n"
        "function request() turn = turn % #requests + 1; return requests[turn] end\n"
    )
    return path


def seconds_until_on_board(server: Server, token: str, content: bytes) -> float:
    sent = server.submit(SLUG, token, content).json()["id"]
    start = time.perf_counter()
    while all(entry["submission_id"] != sent for entry in server.api("GET", BOARD, token).json()["entries"]):
        time.sleep(0.01)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=500)
    parser.add_argument("--each", type=int, default=20, help="submissions per team")
    parser.add_argument("--seconds", type=int, default=3, help="of each of three turns of load")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bundle = small_bundle(folder)
        tokens = fill(folder / "home", bundle, options.teams, options.each)
        script = write_script(folder / "tokens.lua", tokens)
        defaults = Settings()
        with Server(
            folder / "home", web_processes=defaults.web_processes, worker_processes=defaults.worker_processes
        ) as server:
            delays = [seconds_until_on_board(server, token, answer_csv(bundle)) for token in tokens[:8]]
            print(f"upload ended to board current   {statistics.median(delays[1:]):8.2f} s")
            board = f"{server.url}/api/v1{BOARD}"
            loads = {
                "empty route": (f"{server.url}/healthz",),
                "leaderboard, gzip": (board, "Accept-Encoding: gzip"),
                "leaderboard, plain": (board,),
            }
            turns = [[rate(url, script, options.seconds, *more) for url, *more in loads.values()] for _ in range(3)]
            rates = np.median(turns, axis=0)
            for label, value in zip(loads, rates, strict=True):
                print(f"{label:30}  {value:8.0f} requests/s  {value / rates[0]:.2f} of the empty route")
            server.run("admin", "set", SLUG, "--open")
            page = time_call(lambda: requests.get(server.url + BOARD, timeout=60).raise_for_status(), repeats=9)
            print(f"leaderboard page                {page * 1000:8.0f} ms")


if __name__ == "__main__":
    main()
