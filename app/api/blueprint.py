"""Gather the API's routes."""

from flask import Blueprint

from caloarena.app.api import accounts, competitions, invitations, leaderboard, openapi, submissions

api = Blueprint("api", __name__, url_prefix="/api/v1")
for module in (accounts, competitions, invitations, leaderboard, openapi, submissions):
    api.register_blueprint(module.routes)
