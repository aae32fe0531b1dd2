"""Walk every route in every role, before and after the reveal."""

import io
import re
import zipfile

import pytest
from sqlalchemy import select

from caloarena.app import access
from caloarena.app.database import db
from caloarena.app.models import Job, Score
from caloarena.app.rules import (
    accounts,
    analysis,
    discussion,
    exports,
    inviting,
    organizing,
    ranking,
    submissions,
    viewers,
    writeups,
)
from caloarena.app.storage import storage
from caloarena.scorer.scoring import score
from tests.support.bundles import answer

ROLES = ("visitor", "outsider", "rival", "participant", "owner")  # the outsider organizes another competition
INSIDERS = {"rival", "participant", "owner"}

# Whom each access rule lets through, on a private competition.
ADMITTED = {
    "anyone": set(ROLES),
    "signed_in": set(ROLES) - {"visitor"},
    "may_create": {"outsider", "owner"},
    "onlooker": INSIDERS,
    "insider": INSIDERS,
    "participant": {"rival", "participant"},
    "organizer": {"owner"},
}
# Routes that let anyone or any account in, and then decide by the thing that they load.
OWN_TEAM = {"participant", "owner"}
NARROWER = {
    "api.competitions.join": INSIDERS,
    "api.leaderboard.show": INSIDERS,
    "api.submissions.download": OWN_TEAM,
    "api.submissions.report": OWN_TEAM,
    "api.submissions.show": OWN_TEAM,
    "submissions.download": OWN_TEAM,
    "submissions.download_code": OWN_TEAM,
    "submissions.set_note": {"participant"},
    "submissions.show": OWN_TEAM,
}
# Routes that any account may use, as they touch nothing but that account or what its secret opens.
HARMLESS = re.compile(
    r"(accounts|assets|site|oidc|health|api\.accounts|api\.openapi|api\.invitations)\.|.*invitation$|api.competitions.index"
)
KAGGLE = re.compile(r"kaggle\.")  # these take the competition in their body


class World:
    def __init__(self, arena):
        self.arena = arena
        self.people = {
            role: arena.person(None if role == "visitor" else role, role in ("owner", "outsider")) for role in ROLES
        }
        owner, participant = self.people["owner"], self.people["participant"]
        arena.competition("elsewhere", self.people["outsider"])
        self.school = school = arena.competition("school", owner, is_open=False, title="Hidden title")
        invite = inviting.create_invite(owner.user, school)
        self.people["rival"].join(invite=invite.code).submit(0.3, seed=1)
        sent = participant.join(invite=invite.code).submit(0.2)
        (code := storage().incoming / "code").write_text("the participant's code")
        writeups.save_writeup(participant.user, school, "the participant's method", submissions.Upload(code, "a.py"))
        arena.work()
        analysis.request_comparison(owner.user, school.rounds[0])
        arena.work()
        team = viewers.team_of(participant.user, school)
        self.join_code = team.join_code
        self.values = {
            "slug": ["school"],
            "submission_id": [sent],
            "team_id": [team.id],
            "writeup_id": [writeups.writeups_of(team)[0].id],
            "post_id": [discussion.announce(owner.user, school, "Hello", "Welcome").id],
            "invite_id": [invite.id],
            "job_id": [db.session.scalar(select(Job.id))],
            "token_id": [0],
            "name": ["rules", "test.parquet", "seed.txt", *exports.NAMES],
            "code": ["guess"],
            "date": ["opens_at"],
            "action": ["grant", "add"],
        }
        private = [score(answer(arena.bundle, *each), arena.bundle)["private"] for each in ((0.2, 0), (0.3, 1))]
        figures = [each[name] for each in private for name in ("score", "homogeneity", "pooled_v_score")]
        self.private_figures = {text for each in figures for text in (f"{each:.5f}", str(each)[:8])}

    def paths(self, rule):
        paths = [rule.rule]
        for placeholder in re.findall(r"<[^>]+>", rule.rule):
            choices = self.values.get(placeholder.strip("<>").rpartition(":")[2], ["guess"])
            paths = [path.replace(placeholder, str(value)) for path in paths for value in choices]
        return paths

    def request(self, role, method, path):
        person = self.people[role]
        if path.startswith("/api/v1"):
            body = {"competitionName": "school", "ref": self.values["submission_id"][0]} if "Service" in path else None
            return person.api(method, path.removeprefix("/api/v1"), json=body)
        return person.get(path) if method == "GET" else person.post(path, note="")

    def read_everything(self, role):
        """Return the text of every answer to a request that changes nothing, by path."""
        texts = {}
        for rule in self.arena.app.url_map.iter_rules():
            reads = KAGGLE.match(rule.endpoint) and re.search("/(List|Get|DownloadLeader)", rule.rule)
            if ("GET" in rule.methods and rule.endpoint != "assets.static") or reads:
                queries = ["", "?split=private", "?sort=private"] if "leaderboard" in rule.rule else [""]
                for path in (path + query for path in self.paths(rule) for query in queries):
                    reply = self.request(role, "POST" if reads else "GET", path)
                    assert reply.status_code < 500, (role, path)
                    texts[path] = _text(reply)
        return texts


def _text(reply):
    if not zipfile.is_zipfile(io.BytesIO(reply.data)):
        return reply.data.decode(errors="replace")
    with zipfile.ZipFile(io.BytesIO(reply.data)) as archive:
        texts = (archive.read(name).decode(errors="replace") for name in archive.namelist())
        return "".join(re.sub(r"<script>.*", "", text, flags=re.DOTALL) for text in texts)  # Plotly is full of digits


def _is_refusal(reply):
    return reply.status_code in (401, 403, 404) or (reply.location or "").startswith("/sign-in")


@pytest.fixture
def world(arena):
    return World(arena)


def test_every_route_refuses_whom_its_rule_leaves_out(world):
    for revealed in (False, True):
        for rule in world.arena.app.url_map.iter_rules():
            name = world.arena.app.view_functions[rule.endpoint].access_rule
            if name in ("anyone", "signed_in"):
                known = rule.endpoint in NARROWER or HARMLESS.match(rule.endpoint) or KAGGLE.match(rule.endpoint)
                assert known, f"Say in this test who may use {rule.endpoint}"
            if "/manage" in rule.rule:
                assert name == "organizer", rule.endpoint
            admitted = NARROWER.get(rule.endpoint, ADMITTED[name])
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                for role in set(ROLES) - admitted:
                    for path in world.paths(rule)[:4]:
                        assert _is_refusal(world.request(role, method, path)), (role, method, path, revealed)
                if method == "GET" and not HARMLESS.match(rule.endpoint) and not KAGGLE.match(rule.endpoint):
                    for role in admitted:
                        statuses = (world.request(role, method, path).status_code for path in world.paths(rule))
                        assert any(status < 400 for status in statuses), (role, rule.rule, revealed)
        organizing.advance(None, world.school.rounds[0], "reveals_at")


def test_nothing_private_shows_before_the_reveal_and_nothing_of_a_team_to_others_ever(world):
    for revealed in (False, True):
        for role in ROLES:
            texts = world.read_everything(role)
            showing = {path for path, text in texts.items() if any(each in text for each in world.private_figures)}
            if revealed and role in INSIDERS:
                assert "/api/v1/competitions/school/leaderboard?split=private" in showing
            else:
                assert showing == set(), role
            everything = "".join(texts.values())
            assert ("Hidden title" in everything) == (role in INSIDERS)
            assert ("the participant's code" in everything) == ("s method" in everything) == (role in OWN_TEAM)
            assert (world.join_code in everything) == (role == "participant" and not revealed)
            assert world.people["participant"].user.password_hash not in everything
            assert accounts.token_digest(world.people["participant"].token) not in everything
        organizing.advance(None, world.school.rounds[0], "reveals_at")
        world.arena.work()


def test_private_scores_do_not_sway_any_answer_before_the_reveal(world):
    """This also catches a leak through ordering, or through a figure derived from private ones."""

    def answers():
        texts = world.read_everything("owner") | {
            f"own {k}": v for k, v in world.read_everything("participant").items()
        }
        steady = {path: text for path, text in texts.items() if not re.search("audit|console|/metrics", path)}
        return {path: re.sub(r'"(csrf_token|key)" value="[^"]+"', "", text) for path, text in steady.items()}

    before = answers()
    for row in db.session.scalars(select(Score)):
        row.private, row.private_replicates = 1 - row.private, row.public_replicates
        row.summary, row.report = row.summary | {"private": {"score": 0.0}}, row.report | {"private": []}
    ranking.rebuild_boards(world.school.rounds[0])
    db.session.commit()
    assert answers() == before


def test_a_route_without_an_access_rule_stops_the_application(arena):
    arena.app.add_url_rule("/careless", view_func=lambda: "secret")
    with pytest.raises(RuntimeError, match="no access decorator"):
        access.check_every_route_has_a_rule(arena.app)


def test_forms_need_the_csrf_token_and_the_api_ignores_cookies(world):
    owner = world.people["owner"]
    for rule in world.arena.app.url_map.iter_rules():
        if "POST" in rule.methods and not rule.rule.startswith("/api/"):
            statuses = {owner.browser.post(path).status_code for path in world.paths(rule)}
            assert statuses <= {400, 403, 404}, rule.rule
    assert owner.get("/api/v1/me").status_code == 401
