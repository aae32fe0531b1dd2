"""Run Kaggle's official client against a CaloArena server, and never against Kaggle."""

import os
import sys
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import click

from caloarena.cli import credentials
from caloarena.scorer.errors import CaloArenaError, MissingExtraError

# The client has no setting for another server, so we change a private table, which is known in these releases only.
PINNED = {"kaggle": "2.2.5", "kagglesdk": "0.1.40"}
SUBCOMMANDS = ("list", "files", "download", "submit", "submissions", "submission", "submission-limits", "leaderboard")
_HARMLESS_VARIABLES = ("KAGGLE_COMPETITION", "KAGGLE_PATH")


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", metavar="competitions COMMAND [ARGS]...", nargs=-1, type=click.UNPROCESSED)
def kaggle(arguments: tuple[str, ...]) -> None:
    """Run the official Kaggle client against your server.

    COMMAND is list, files, download, submit, submissions, submission, submission-limits or leaderboard, with
    Kaggle's own options.
    """
    if len(arguments) < 2 or arguments[0] not in ("competitions", "c") or arguments[1] not in SUBCOMMANDS:
        raise click.UsageError(f"This runs `caloarena kaggle competitions {'|'.join(SUBCOMMANDS)}` only.")
    official_api()
    sys.argv = ["caloarena kaggle", *arguments]
    import_module("kaggle.cli").main()


def official_api(url: str | None = None, token: str | None = None) -> Any:
    """Return `kaggle.api`, signed in to a CaloArena server. From here on, this process cannot use it for Kaggle."""
    from caloarena.cli.client import Client

    _require_pinned_releases()
    if "kaggle" in sys.modules:
        raise CaloArenaError("The kaggle package is already imported and signed in. Call this once, before that.")
    with Client(url, token) as client:
        name = client.me()["name"]  # with a bad token, the official client would go on to try your Kaggle keys
    assert client.token
    _redirect_to(client.url)
    _replace_credentials(name, client.token)
    return import_module("kaggle").api  # the import signs in


def _require_pinned_releases() -> None:
    for package, pinned in PINNED.items():
        try:
            installed = version(package)
        except PackageNotFoundError:
            raise MissingExtraError("Kaggle's client", "kaggle") from None
        if installed != pinned:
            raise MissingExtraError(
                f"{package} {installed} is installed, but only {pinned} is safe here. That", "kaggle"
            )


def _redirect_to(server: str) -> None:
    sdk = import_module("kagglesdk.kaggle_env")
    table = getattr(sdk, "_env_to_endpoint", {})
    # The client adds "/api" to every environment's address but production's.
    endpoints = {env: f"{server}/api" if env.name == "PROD" else server for env in sdk.KaggleEnv}
    table.update(endpoints)
    if not hasattr(sdk, "_env_to_endpoint") or any(sdk.get_endpoint(env) != url for env, url in endpoints.items()):
        raise CaloArenaError("This Kaggle client cannot be pointed at another server, so it was not started.")


def _replace_credentials(name: str, token: str) -> None:
    """Put ours first in every place where the client looks, so that no key for Kaggle is sent to our server."""
    for variable in [each for each in os.environ if each.startswith("KAGGLE_") and each not in _HARMLESS_VARIABLES]:
        del os.environ[variable]
    folder = credentials.config_folder() / "kaggle"
    os.environ.update(KAGGLE_API_TOKEN=token, KAGGLE_USERNAME=name, KAGGLE_KEY=token, KAGGLE_CONFIG_DIR=str(folder))
