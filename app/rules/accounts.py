"""Accounts, passwords and API tokens."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from itsdangerous import BadData, URLSafeTimedSerializer
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from werkzeug.security import check_password_hash, generate_password_hash

from caloarena.app import throttle
from caloarena.app.database import db
from caloarena.app.links import public_link
from caloarena.app.models import ApiToken, User
from caloarena.app.rules import text
from caloarena.app.rules.errors import ConflictError, NotFoundError, NotSignedInError, RuleError
from caloarena.app.settings import settings

SHORTEST_PASSWORD = 8
LONGEST_NAME = 40
RESET_LIFETIME = timedelta(hours=24)


def create_user(
    name: str, password: str | None, *, email: str = "", organizer: bool = False, oidc_subject: str | None = None
) -> User:
    name = text.line(name, "The user name", LONGEST_NAME)
    if not re.fullmatch(r"\w[\w .@'-]*", name):
        raise RuleError("A user name starts with a letter or digit, and may also contain spaces and . _ - @ '")
    user = User(
        name=name,
        name_key=text.name_key(name),
        email=_checked_email(email),
        password_hash=None if password is None else _hash(password),
        is_organizer=organizer,
        oidc_subject=oidc_subject,
    )
    db.session.add(user)
    try:
        db.session.commit()
    except IntegrityError:
        db.session.rollback()
        raise ConflictError(f"The user name {name} is taken.") from None
    return user


def find_user(name: str) -> User | None:
    return db.session.scalar(select(User).where(User.name_key == text.name_key(name)))


def get_user(name: str) -> User:
    if (user := find_user(name)) is None:
        raise NotFoundError(f"There is no user {name}.")
    return user


def user_of_session(session_id: str) -> User | None:
    """Find the user whose `get_id()` this is, unless their password has changed since."""
    user_id, _, key = session_id.partition(":")
    return db.session.scalar(select(User).where(User.id == int(user_id), User.session_key == key))


def user_of_identity(subject: str, suggested_name: str) -> User:
    """Find or make the account of an OpenID Connect identity. It never takes over an account of the same name."""
    if user := db.session.scalar(select(User).where(User.oidc_subject == subject)):
        return user
    name = re.sub(r"\W+", "-", suggested_name).strip("-")[: LONGEST_NAME - 7] or "user"
    return create_user(f"{name}-{secrets.token_hex(3)}" if find_user(name) else name, None, oidc_subject=subject)


def sign_in(name: str, password: str) -> User:
    with throttle.password_guess(name):
        user = find_user(name)
        if not has_password(user, password) or user is None:
            raise NotSignedInError("The user name or the password is wrong.")
    return user


def has_password(user: User | None, password: str) -> bool:
    # An unknown name takes as long as a wrong password.
    return check_password_hash(user.password_hash if user and user.password_hash else _decoy_hash(), password)


def new_password() -> str:
    return secrets.token_urlsafe(12)


def change_password(user: User, current: str, new: str) -> None:
    if not has_password(user, current):
        raise RuleError("The current password is wrong.")
    _set_password(user, new)


def set_email(user: User, email: str, password: str) -> None:
    """Change where reset links go, which is as good as changing the password."""
    if not has_password(user, password):
        raise RuleError("The current password is wrong.")
    user.email = _checked_email(email)
    db.session.commit()


def reset_link(user: User) -> str:
    """Make a link that sets a new password, once."""
    return public_link(f"/reset/{_reset_signer().dumps(user.get_id())}")


def user_of_reset_code(code: str) -> User:
    try:
        user = user_of_session(_reset_signer().loads(code, max_age=int(RESET_LIFETIME.total_seconds())))
    except BadData:
        user = None
    if user is None:
        raise NotFoundError("This reset link has expired or was already used. Ask for a new one.")
    return user


def reset_password(code: str, new: str) -> User:
    """Set a forgotten password. The account may have been in other hands, so its API tokens end too."""
    user = user_of_reset_code(code)
    db.session.execute(delete(ApiToken).where(ApiToken.user_id == user.id))
    _set_password(user, new)
    return user


def create_token(user: User, label: str) -> str:
    """Return a new API token. Only its hash is kept, so it cannot be shown again."""
    token = f"calo_{secrets.token_urlsafe(32)}"
    db.session.add(ApiToken(user_id=user.id, label=text.line(label, "The label", 80), digest=token_digest(token)))
    db.session.commit()
    return token


def tokens_of(user: User) -> Sequence[ApiToken]:
    return db.session.scalars(select(ApiToken).where(ApiToken.user_id == user.id).order_by(ApiToken.id)).all()


def revoke_token(user: User, token_id: int) -> None:
    db.session.execute(delete(ApiToken).where(ApiToken.id == token_id, ApiToken.user_id == user.id))
    db.session.commit()


def user_of_token(token: str) -> User:
    user = db.session.scalar(select(User).join(ApiToken).where(ApiToken.digest == token_digest(token)))
    if user is None:
        raise NotSignedInError("This API token is unknown or revoked. Make a new one on your account page.")
    return user


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _set_password(user: User, password: str) -> None:
    user.password_hash, user.session_key = _hash(password), secrets.token_hex(16)
    db.session.commit()


def _hash(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise RuleError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    return generate_password_hash(password)


@cache
def _decoy_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def _checked_email(email: str) -> str | None:
    email = text.line(email, "The email address", 254, required=False)
    if email and not re.fullmatch(r"[\w.+'-]+@[\w.-]+", email):
        raise RuleError(f"{email} is not an email address.")
    return email or None


def _reset_signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(settings().signing_key, salt="password-reset")
