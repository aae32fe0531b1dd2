"""Who am I, and a token for a password."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from caloarena.app import access
from caloarena.app.models import User
from caloarena.app.parameters import json_body
from caloarena.app.rules import accounts

routes = Blueprint("accounts", __name__)


class Credentials(BaseModel):
    name: str
    password: str
    label: str = "Command line"


@routes.get("/me")
@access.signed_in
def me(user: User) -> ResponseReturnValue:
    return {"name": user.name, "organizer": user.is_organizer}


@routes.post("/tokens")
@access.anyone
def create_token() -> ResponseReturnValue:
    credentials = json_body(Credentials)
    user = accounts.sign_in(credentials.name, credentials.password)
    return {"name": user.name, "token": accounts.create_token(user, credentials.label)}, 201
