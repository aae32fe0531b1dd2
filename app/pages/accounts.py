"""Registering, signing in, and one's own account."""

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import login_user, logout_user
from wtforms import EmailField, PasswordField, StringField
from wtforms.validators import InputRequired, Length

from caloarena.app import access, mail, throttle
from caloarena.app.models import User
from caloarena.app.pages.forms import Form, refusals_shown_on
from caloarena.app.pages.navigation import done, local_path
from caloarena.app.rules import accounts
from caloarena.app.settings import settings

routes = Blueprint("accounts", __name__)


def _new_password(label: str) -> PasswordField:
    hint = f"At least {accounts.SHORTEST_PASSWORD} characters."
    rules = [InputRequired(), Length(accounts.SHORTEST_PASSWORD)]
    return PasswordField(label, rules, description=hint, render_kw={"autocomplete": "new-password"})


def _password(label: str) -> PasswordField:
    return PasswordField(label, [InputRequired()], render_kw={"autocomplete": "current-password"})


class NameForm(Form):
    name = StringField("User name", [InputRequired()], render_kw={"autocomplete": "username", "autofocus": True})


class SignInForm(NameForm):
    password = _password("Password")


class RegisterForm(NameForm):
    password = _new_password("Password")
    email = EmailField("Email (optional)", description="Used only to reset a forgotten password.")


class ResetForm(Form):
    password = _new_password("New password")


class PasswordForm(Form):
    current = _password("Current password")
    password = _new_password("New password")


class EmailForm(Form):
    email = EmailField("Email")
    confirmation = _password("Your password")


def enter(user: User, next_page: str | None) -> ResponseReturnValue:
    """Start a fresh session."""
    session.clear()
    session.permanent = True
    login_user(user)
    return redirect(local_path(next_page) or url_for("site.index"))


@routes.route("/register", methods=["GET", "POST"])
@access.anyone
def register() -> ResponseReturnValue:
    form = RegisterForm()
    if form.validate_on_submit():
        with refusals_shown_on(form):
            throttle.count_registration()
            user = accounts.create_user(form.name.data or "", form.password.data, email=form.email.data or "")
            return enter(user, request.args.get("next"))
    return render_template("accounts/register.html", form=form)


@routes.route("/sign-in", methods=["GET", "POST"])
@access.anyone
def sign_in() -> ResponseReturnValue:
    form = SignInForm()
    if form.validate_on_submit():
        with refusals_shown_on(form):
            return enter(accounts.sign_in(form.name.data or "", form.password.data or ""), request.args.get("next"))
    return render_template("accounts/sign_in.html", form=form)


@routes.post("/sign-out")
@access.anyone
def sign_out() -> ResponseReturnValue:
    logout_user()
    session.clear()
    return redirect(url_for("site.index"))


@routes.route("/reset", methods=["GET", "POST"])
@access.anyone
def forgot_password() -> ResponseReturnValue:
    form = NameForm()
    if settings().smtp_url and form.validate_on_submit():
        with refusals_shown_on(form):
            throttle.count_reset(form.name.data or "")
            if (user := accounts.find_user(form.name.data or "")) and user.email:
                body = render_template("accounts/reset_mail.txt", name=user.name, link=accounts.reset_link(user))
                mail.send_in_background(user.email, "Reset your CaloArena password", body)
            return done("If that account has an email address, a link is on its way.", url_for(".sign_in"))
    return render_template("accounts/forgot.html", form=form)


@routes.route("/reset/<code>", methods=["GET", "POST"])
@access.anyone
def reset_password(code: str) -> ResponseReturnValue:
    user, form = accounts.user_of_reset_code(code), ResetForm()
    if form.validate_on_submit():
        return enter(accounts.reset_password(code, form.password.data or ""), None)
    return render_template("accounts/reset.html", form=form, name=user.name)


@routes.get("/account")
@access.signed_in
def account(user: User) -> ResponseReturnValue:
    return _account_page(user)


@routes.post("/account/password")
@access.signed_in
def change_password(user: User) -> ResponseReturnValue:
    accounts.change_password(user, request.form["current"], request.form["password"])
    login_user(user)
    return done("Your password is changed, and your other sessions have ended.", url_for(".account"))


@routes.post("/account/email")
@access.signed_in
def change_email(user: User) -> ResponseReturnValue:
    accounts.set_email(user, request.form["email"], request.form["confirmation"])
    return done("Your email address is saved.", url_for(".account"))


@routes.post("/account")
@access.signed_in
def create_token(user: User) -> ResponseReturnValue:
    # Shown in this answer, since a redirect would have to carry the token in the cookie.
    return _account_page(user, accounts.create_token(user, request.form["label"]))


@routes.post("/account/tokens/<int:token_id>/revoke")
@access.signed_in
def revoke_token(user: User, token_id: int) -> ResponseReturnValue:
    accounts.revoke_token(user, token_id)
    return done("The token is revoked.", url_for(".account"))


def _account_page(user: User, new_token: str | None = None) -> str:
    forms = {"password_form": PasswordForm(None), "email_form": EmailForm(None, obj=user)}
    return render_template("accounts/account.html", tokens=accounts.tokens_of(user), new_token=new_token, **forms)
