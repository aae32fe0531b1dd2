"""Requests as a TLS proxy passes them on: plain HTTP, for an inner host name, from the proxy's address."""

import re

import pytest
from flask import request

from caloarena.app import access
from caloarena.app.rules import accounts
from tests.support.workers import installation

PUBLIC = "https://arena.example.org"
INNER = "http://127.0.0.1:8000"


@pytest.fixture
def proxied(tmp_path):
    with installation(tmp_path / "home", base_url=PUBLIC, trusted_proxies=1) as arena:
        arena.app.add_url_rule("/seen", "seen", access.anyone(lambda: [request.remote_addr, request.host_url]))
        yield arena


def test_only_the_proxys_own_word_about_the_client_counts(proxied):
    forged = {
        "X-Forwarded-For": "203.0.113.9, 198.51.100.1",
        "X-Forwarded-Host": "evil.example",
        "Host": "evil.example",
    }
    assert proxied.person().get("/seen", headers=forged).json == ["198.51.100.1", f"{PUBLIC}/"]


def test_forms_work_with_secure_cookies_and_only_from_the_site(proxied):
    accounts.create_user("ada", "a long password")
    browser = proxied.app.test_client(use_cookies=False)
    page = browser.get("/sign-in", base_url=INNER)
    cookie, *attributes = page.headers["Set-Cookie"].split("; ")
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(attributes)
    token = re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]

    def sign_in(referrer):
        form = {"csrf_token": token, "name": "ada", "password": "a long password"}
        return browser.post("/sign-in", base_url=INNER, data=form, headers={"Cookie": cookie, "Referer": referrer})

    assert sign_in("https://evil.example/").status_code == 400
    signed_in = sign_in(f"{PUBLIC}/sign-in")
    assert (signed_in.status_code, signed_in.location) == (302, "/")
    assert "Secure" in signed_in.headers["Set-Cookie"]


def test_metrics_are_closed_behind_a_proxy_on_this_host(proxied):
    assert proxied.person().get("/metrics").status_code == 403
