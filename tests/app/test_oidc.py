"""OpenID Connect, against a small provider on loopback that signs real tokens."""

import time
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest
from flask import Flask
from joserfc import jwk, jwt
from werkzeug.serving import make_server

from caloarena.app.rules import accounts

KEY, STRANGERS_KEY = (jwk.RSAKey.generate_key(parameters={"kid": "one"}) for _ in range(2))


class Provider:
    def __init__(self):
        app = Flask(__name__)
        self.server = make_server("127.0.0.1", 0, app)
        self.url = f"http://127.0.0.1:{self.server.port}"
        endpoints = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        discovery = {"issuer": self.url} | {name: f"{self.url}/{path}" for name, path in endpoints.items()}
        app.add_url_rule("/.well-known/openid-configuration", "discovery", lambda: discovery)
        app.add_url_rule("/keys", "keys", lambda: jwk.KeySet([KEY]).as_dict(private=False))
        app.add_url_rule("/token", "token", lambda: self.token, methods=["POST"])

    def sign_in(self, person, *, key=KEY, state=None, **claims):
        asked = dict(parse_qsl(urlsplit(person.get("/sign-in/institute?next=/account").location).query))
        usual = {"iss": self.url, "aud": "arena", "sub": "17", "preferred_username": "ada", "nonce": asked["nonce"]}
        claims = usual | {"iat": int(time.time()), "exp": int(time.time()) + 600} | claims
        signed = jwt.encode({"alg": "RS256", "kid": "one"}, claims, key)
        self.token = {"access_token": "unused", "token_type": "Bearer", "id_token": signed}
        return person.get(f"/sign-in/institute/callback?code=any&state={state or asked['state']}")


@pytest.fixture
def provider(arena):
    provider = Provider()
    Thread(target=provider.server.serve_forever, args=(0.01,)).start()
    arena.settings.oidc_issuer, arena.settings.oidc_client_id, arena.settings.oidc_client_secret = (
        provider.url,
        "arena",
        "s",
    )
    yield provider
    provider.server.shutdown()


def test_an_identity_gets_its_own_account_and_the_same_one_again(arena, provider):
    arena.person("ada")
    first, second = arena.person(), arena.person()
    assert "Continue with" in first.get("/sign-in").text
    assert provider.sign_in(first).location == "/account"
    provider.sign_in(second, preferred_username="renamed")
    made = accounts.user_of_identity(f"{provider.url} 17", "")
    assert made.name.startswith("ada-")
    assert made.name in first.get("/account").text
    assert made.name in second.get("/account").text


@pytest.mark.parametrize(
    "fault", [{"key": STRANGERS_KEY}, {"aud": "another"}, {"nonce": "replayed"}, {"exp": 1}, {"state": "forged"}]
)
def test_a_reply_that_does_not_check_out_signs_nobody_in(arena, provider, fault):
    visitor = arena.person()
    assert provider.sign_in(visitor, **fault).status_code == 403
    assert visitor.get("/account").status_code == 302


def test_it_is_off_unless_configured(arena):
    assert arena.person().get("/sign-in/institute").status_code == 404
