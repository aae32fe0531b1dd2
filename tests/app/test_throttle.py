"""Rate limits stop guessing, and neither a classroom nor the owner of a name."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from caloarena.app import mail, throttle
from caloarena.app.rules import accounts
from caloarena.app.rules.errors import LimitError, NotSignedInError
from caloarena.app.settings import settings
from tests.support.arena import PASSWORD
from tests.support.time_travel import travel

HOME, ELSEWHERE = "198.51.100.1", "203.0.113.7"  # written into the request; nothing connects to them


@pytest.fixture
def guess(arena, monkeypatch):
    """Sign in through the API, and return the status. Allowances are small, and refill too slowly to matter."""
    ada = arena.person("ada")
    quick_hash = ada.user.password_hash
    monkeypatch.setattr(accounts, "_decoy_hash", lambda: quick_hash)
    for name in ("GUESSES", "GUESSES_AT_NAME", "GUESSES_FROM_ADDRESS"):
        rate = getattr(throttle, name)
        monkeypatch.setattr(throttle, name, replace(rate, burst=min(rate.burst, 30), seconds=3600))

    def guess(password="wrong", name="ada", address=HOME, **options):
        body = {"name": name, "password": password}
        return ada.api("POST", "/tokens", json=body, environ_base={"REMOTE_ADDR": address}, **options).status_code

    return guess


def test_guessing_is_stopped_for_a_while_on_pages_and_api_alike(arena, guess, monkeypatch):
    local = {"address": "127.0.0.1"}
    assert [guess(name=name, **local) for name in ("ada", "ADA") * 6] == [401] * 10 + [429] * 2
    assert guess(PASSWORD, **local, headers={"X-Forwarded-For": ELSEWHERE}) == 429
    page = arena.person().post("/sign-in", name="ada", password=PASSWORD)
    assert (page.status_code, "too many failed sign-ins" in page.text) == (429, True)

    assert guess(PASSWORD, address=ELSEWHERE) == 201
    travel(monkeypatch, seconds=int(page.headers["Retry-After"]))
    assert [guess(PASSWORD, **local), guess(**local), guess(**local)] == [201, 401, 429]


def test_an_unknown_name_is_limited_like_a_known_one(guess):
    assert [guess(name="nobody") for _ in range(11)] == [401] * 10 + [429]


def test_a_classroom_is_not_locked_out_by_its_typos_or_by_one_guesser(guess):
    assert {guess(PASSWORD) for _ in range(40)} == {201}
    assert {guess(name=f"student{index}") for index in range(15)} == {401}
    assert [guess(name="teacher") for _ in range(40)].count(401) == 10
    assert guess(PASSWORD) == 201


def test_one_address_cannot_try_every_name(guess):
    network = [f"2001:db8::{index:x}" for index in range(32)]
    assert [guess(name=f"user{host}", address=host) for host in network] == [401] * 30 + [429] * 2


def test_many_addresses_get_few_guesses_and_the_owner_still_gets_in(guess):
    assert {guess(address=f"203.0.113.{host}") for host in range(100, 130)} == {401}
    assert [guess(address=ELSEWHERE) for _ in range(3)] == [401, 401, 429]
    assert [guess(), guess(PASSWORD), guess(PASSWORD)] == [401, 201, 201]


def test_parallel_guesses_gain_nothing(arena, guess):
    def outcome(_):
        with arena.app.app_context(), pytest.raises((NotSignedInError, LimitError)) as refusal:
            accounts.sign_in("ada", "wrong")
        return refusal.type

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(outcome, range(24))).count(NotSignedInError) == 10


def test_registration_is_limited(arena, monkeypatch):
    monkeypatch.setattr(throttle, "REGISTRATIONS", throttle.Rate("registration", 2, 3600))
    replies = [arena.person().post("/register", name=name, password=PASSWORD) for name in ("a", "b", "c")]
    assert [reply.status_code for reply in replies] == [302, 302, 429]
    assert accounts.find_user("c") is None


def test_reset_mail_cannot_flood_an_inbox_or_tell_who_exists(arena, monkeypatch):
    sent = []
    monkeypatch.setattr(mail, "send_in_background", lambda recipient, *_: sent.append(recipient))
    monkeypatch.setattr(settings(), "smtp_url", "smtp://127.0.0.1")
    accounts.create_user("ada", None, email="ada@example.org")
    visitor = arena.person()
    for name in ("ada", "nobody"):
        assert [visitor.post("/reset", name=name).status_code for _ in range(4)] == [302, 302, 302, 429]
    assert sent == ["ada@example.org"] * 3
