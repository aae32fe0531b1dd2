"""Kaggle's official client against a real server. It runs only in child processes, which may reach loopback alone."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions

import pytest

from tests.support.bundles import answer_csv
from tests.support.relay import Relay

pytestmark = pytest.mark.skipif("kaggle" not in packages_distributions(), reason="the 'kaggle' extra is not installed")

SLUG = "kaggle-school"
LOOPBACK_ONLY = """
import os, sys

def stop_elsewhere(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host != "127.0.0.1":
            os.write(2, f"tried to reach {host}".encode())
            os._exit(99)

sys.addaudithook(stop_elsewhere)
"""
COMMAND = "from caloarena.cli.main import main; main()"


@pytest.fixture(scope="module")
def token(embedded_server, toy_bundle):
    embedded_server.add_competition(toy_bundle, SLUG, "--open", "--daily-limit", "2")
    token = embedded_server.add_user("kaggler")["token"]
    embedded_server.api("POST", f"/competitions/{SLUG}/join", token).raise_for_status()
    return token


@pytest.fixture
def relay(embedded_server):
    with Relay(embedded_server) as relay:
        yield relay


@pytest.fixture
def python(relay, token, tmp_path):
    """Run code on the computer of somebody who also has an account at Kaggle."""
    (tmp_path / ".kaggle").mkdir()
    (tmp_path / ".kaggle/kaggle.json").write_text(json.dumps({"username": "elsewhere", "key": "key-for-kaggle"}))
    (tmp_path / ".kaggle/access_token").write_text("key-for-kaggle")

    def run(code, *arguments, status=0, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "KAGGLE_API_TOKEN": "key-for-kaggle"}
        environment |= {"CALOARENA_URL": relay.url, "CALOARENA_TOKEN": token} | variables
        command = [sys.executable, "-c", LOOPBACK_ONLY + code, *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        assert b"key-for-kaggle" not in relay.sent
        assert b"Basic" not in relay.sent
        return done

    return run


@pytest.fixture
def kaggle(python):
    return lambda *arguments, **options: python(COMMAND, "kaggle", "competitions", *arguments, **options)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_files_are_listed_and_downloaded(kaggle, toy_bundle, tmp_path):
    public = {file.name: file.read_bytes() for file in toy_bundle.public.iterdir()}
    listed = rows(kaggle("files", SLUG, "--csv").stdout)
    assert {row["name"]: int(row["size"]) for row in listed} == {name: len(data) for name, data in public.items()}
    kaggle("download", "-c", SLUG, "-f", "test.parquet", "-p", "one")
    assert (tmp_path / "one/test.parquet").read_bytes() == public["test.parquet"]
    kaggle("download", SLUG, "-p", "all", "--unzip")
    assert {file.name: file.read_bytes() for file in (tmp_path / "all").iterdir()} == public


def test_a_submission_reaches_the_leaderboard_and_the_limit_is_explained(kaggle, toy_bundle, tmp_path):
    (tmp_path / "answer.csv").write_bytes(answer_csv(toy_bundle))
    submit = ("submit", "-c", SLUG, "-f", "answer.csv", "-m", "as on Kaggle")
    assert "1 submissions remaining today" in kaggle(*submit).stdout
    assert "Public score: 1.00000" in kaggle(*submit, "--wait").stdout
    assert "no submissions left today" in kaggle(*submit, status=1).stderr

    latest = rows(kaggle("submissions", SLUG, "--csv").stdout)[0]
    assert (latest["description"], latest["publicScore"], latest["privateScore"]) == ("as on Kaggle", "1.00000", "")
    shown = kaggle("leaderboard", SLUG, "--show", "--download", "--quiet", "--csv").stdout
    assert [(row["teamName"], row["score"]) for row in rows(shown)] == [("kaggler", "1.00000")]
    with zipfile.ZipFile(tmp_path / f"{SLUG}.zip") as archive:
        assert archive.namelist() == [f"{SLUG}-publicleaderboard.csv"]
    (listed,) = rows(kaggle("list", "--search", SLUG, "--csv").stdout)
    assert (listed["ref"], listed["userHasEntered"], listed["userRank"]) == (SLUG, "True", "1")


def test_scripts_get_the_official_api_object(python):
    code = f"""
from caloarena.cli.kaggle import official_api
official_api()
from kaggle.api.kaggle_api_extended import KaggleApi
api = KaggleApi()
api.authenticate()
print(len(api.competition_list_files("{SLUG}").files))
"""
    assert python(code, KAGGLE_API_ENVIRONMENT="STAGING").stdout == "4\n"


@pytest.mark.parametrize(
    ("sabotage", "variables", "message"),
    [
        ("", {"CALOARENA_TOKEN": "calo_revoked"}, "unknown or revoked"),
        ("", {"CALOARENA_TOKEN": ""}, "not logged in"),
        ("", {"CALOARENA_URL": ""}, "No server is set"),
        ("import caloarena.cli.kaggle as k; k.PINNED['kaggle'] = '0.1'", {}, "only 0.1 is safe"),
        ("import kagglesdk.kaggle_env as e; del e._env_to_endpoint", {}, "cannot be pointed at another server"),
    ],
)
def test_in_any_doubt_the_client_is_not_even_imported(python, sabotage, variables, message):
    # Were the guard to fail, this stops the import, so that the client never runs unpatched.
    tripwire = (
        "sys.addaudithook(lambda event, what: event == 'import' and what[0].startswith('kaggle.') and os._exit(98))"
    )
    done = python(f"{tripwire}\n{sabotage}\n{COMMAND}", "kaggle", "competitions", "list", status=1, **variables)
    assert message in done.stderr


def test_other_commands_are_refused(python, relay):
    assert "competitions list|files" in python(COMMAND, "kaggle", "auth", "login", status=2).stderr
    assert not relay.sent
