"""Gather the API's routes."""

from flask import Blueprint

from caloarena.app.api import accounts, competitions, leaderboard, submissions

api = Blueprint("api", __name__, url_prefix="/api/v1")
for module in (accounts, competitions, leaderboard, submissions):
    api.register_blueprint(module.routes)
