import email
import email.policy
import re

import pytest
from aiosmtpd.controller import Controller

from caloarena.app.database import db
from caloarena.app.rules import accounts, moderation
from caloarena.app.rules.errors import RuleError
from tests.support.arena import PASSWORD
from tests.support.server import wait_for
from tests.support.services import free_port


def is_signed_in(person):
    return person.get("/account").status_code == 200


def path_of(link):
    return link[link.index("/reset/") :]


def test_registering_signs_in_and_names_differ_by_more_than_case(arena):
    first, second = arena.person(), arena.person()
    first.post("/register", name="Ada", password=PASSWORD)
    assert is_signed_in(first)
    assert "is taken" in second.post("/register", name="ADA", password=PASSWORD).text
    assert "at least 8" in second.post("/register", name="bo", password="short").text
    assert "is wrong" in second.post("/sign-in", name="ada", password="not the password").text
    assert not is_signed_in(second)


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/account", "/account"),
        ("//example.org", "/"),
        ("https://example.org", "/"),
        ("/%5Cexample.org", "/"),
        ("/%09/a", "/"),
    ],
)
def test_signing_in_leads_only_to_this_site(arena, wanted, reached):
    arena.person("ada")
    assert arena.person().post(f"/sign-in?next={wanted}", name="ada", password=PASSWORD).location == reached


def test_a_new_password_ends_the_other_sessions(arena):
    ada, laptop = arena.person("ada"), arena.person()
    laptop.post("/sign-in", name="ada", password=PASSWORD)
    assert ada.post("/account/password", current="wrong", password="another one").status_code == 400
    assert is_signed_in(laptop)
    ada.post("/account/password", current=PASSWORD, password="another one")
    assert (is_signed_in(ada), is_signed_in(laptop)) == (True, False)
    assert accounts.sign_in("ada", "another one")


def test_a_token_is_shown_once_stored_hashed_and_revoked_by_its_owner_alone(arena):
    ada, bo = arena.person("ada"), arena.person("bo")
    ada.token = re.search(r"calo_[\w-]+", ada.post("/account", label="notebook").text)[0]
    stored = accounts.tokens_of(ada.user)[-1]
    assert ada.token not in ada.get("/account").text + stored.digest
    path = f"/account/tokens/{stored.id}/revoke"
    bo.post(path)
    assert ada.api("GET", "/me").json["name"] == "ada"
    ada.post(path)
    assert ada.api("GET", "/me").status_code == 401


def test_an_organizers_reset_link_works_once_and_ends_sessions_and_tokens(arena):
    host = arena.person("host", organizer=True)
    arena.competition(owner=host)
    ada, holder = arena.person("ada").join(), arena.person()
    path = path_of(moderation.reset_link(host.user, ada.user))
    holder.post(path, password="brand new one")
    assert (is_signed_in(holder), is_signed_in(ada), ada.api("GET", "/me").status_code) == (True, False, 401)
    assert arena.person().post(path, password="yet another").status_code == 404


def test_an_organizer_cannot_take_over_an_account_with_a_life_elsewhere(arena):
    host, colleague = arena.person("host", organizer=True), arena.person("colleague", organizer=True)
    arena.competition(owner=host), arena.competition("other", colleague)
    for person in (colleague.join(), arena.person("both").join().join("other"), arena.person("stranger")):
        with pytest.raises(RuleError, match="operator"):
            moderation.reset_link(host.user, person.user)
        assert "/reset/" in moderation.reset_link(None, person.user)


def test_a_reset_mail_goes_through_smtp_with_the_configured_address(arena):
    received = []

    class Inbox:
        async def handle_DATA(self, _server, _session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    (smtp := Controller(Inbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)).start()
    arena.settings.smtp_url, arena.settings.base_url = f"smtp+plain://127.0.0.1:{smtp.port}", "http://school.test"
    arena.person("ada").user.email = "ada@school.test"
    db.session.commit()
    visitor = arena.person()
    replies = [visitor.post("/reset", name=name) for name in ("nobody", "ada")]
    assert replies[0].data == replies[1].data
    [message] = wait_for(lambda: received)
    smtp.stop()
    assert message["To"] == "ada@school.test"
    visitor.post(re.search(r"http://school\.test(/reset/\S+)", message.get_content())[1], password="brand new one")
    assert is_signed_in(visitor)
