"""The OpenAPI description is complete, and true of a running server."""

import io
import subprocess
import sys
from urllib.parse import quote

import pytest
import schemathesis
from flask import current_app

from caloarena.app.api.openapi import OPERATIONS
from caloarena.app.rules import competitions, inviting, organizing
from tests.support.arena import PASSWORD
from tests.support.bundles import answer_csv


def test_every_route_is_described_and_nothing_else(arena):
    rules = [rule for rule in current_app.url_map.iter_rules() if rule.rule.startswith("/api/")]
    ours = {rule.endpoint.removeprefix("api.") for rule in rules if not rule.endpoint.startswith("kaggle.")}
    assert ours == set(OPERATIONS)
    description = arena.person().api("GET", "/openapi.json").json
    assert sum(map(len, description["paths"].values())) == len(ours)
    schemathesis.openapi.from_dict(description).validate()


@pytest.mark.parametrize("revealed", [False, True])
def test_real_replies_have_the_described_fields_and_no_others(arena, revealed):
    competition = arena.competition()
    ada = arena.person("ada").join()
    ada.upload(b"not a table")
    values = {"slug": "school", "submission_id": ada.submit(0.2), "name": "test.parquet"}
    values["code"] = inviting.create_invite(None, competition).code
    arena.work()
    if revealed:
        organizing.advance(None, competitions.find_competition("school").rounds[0], "reveals_at")
        arena.work()

    description = ada.api("GET", "/openapi.json").json
    schema = schemathesis.openapi.from_dict(description)
    for path, methods in description["paths"].items():
        if "get" in methods:
            reply = ada.api("GET", path.format(**values), query_string={"split": "private" if revealed else "public"})
            assert reply.status_code == 200, path
            schema[path]["GET"].validate_response(reply)


def test_generated_requests_get_described_answers(embedded_server, toy_bundle, tmp_path):
    server, slug = embedded_server, "described"
    server.add_competition(toy_bundle, slug, "--open", "--daily-limit", "5")
    token = server.add_user("schemathesis")["token"]
    server.api("POST", f"/competitions/{slug}/join", token).raise_for_status()
    submission = server.outcome(server.submit(slug, token, answer_csv(toy_bundle)).json()["id"], token)
    # Half the requests name real things, so that they get past the first 404.
    real = {"slug": slug, "name": "test.parquet", "submission_id": submission["id"]}
    settings = "".join(f"[dictionaries.{name}]\nvalues = [{value!r}]\n" for name, value in real.items())
    settings += "[parameters]\n" + "".join(
        f'"path.{name}" = {{ dictionary = "{name}", probability = 0.5 }}\n' for name in real
    )
    (tmp_path / "schemathesis.toml").write_text(settings)

    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", f"{checks},ignored_auth,unsupported_method", "--header", f"Authorization: Bearer {token}"]
    options += ["--phases", "coverage,fuzzing", "--max-examples", "12", "--generation-deterministic", "--no-color"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(OPERATIONS) - 1}" in done.stdout  # all but the description itself


@pytest.mark.parametrize("text", ["a\0b", "\N{PILE OF POO}" * 2000, "%_'\"\\\r\n"], ids=["NUL", "long", "punctuation"])
def test_odd_text_is_never_a_server_fault_on_either_database(arena, text):
    arena.competition()
    ada, quoted = arena.person("ada").join(), quote(text, safe="")
    service = "/competitions.CompetitionApiService"
    replies = {
        "slug": ada.api("GET", f"/competitions/{quoted}"),
        "file": ada.api("GET", f"/competitions/school/files/{quoted}"),
        "invitation": ada.api("GET", f"/invitations/{quoted}"),
        "invite": ada.api("POST", "/competitions/school/join", json={"invite": text}),
        "name": ada.api("POST", "/tokens", json={"name": text, "password": text}),
        "label": ada.api("POST", "/tokens", json={"name": "ada", "password": PASSWORD, "label": text}),
        "note": ada.api("POST", "/competitions/school/submissions", data={"file": (io.BytesIO(), "a"), "note": text}),
        "competitionName": ada.api("POST", f"{service}/ListDataFiles", json={"competitionName": text}),
        "ticket": ada.api("PUT", f"/kaggle/uploads/{quoted}"),
    }
    assert [field for field, reply in replies.items() if reply.status_code >= 500] == []
