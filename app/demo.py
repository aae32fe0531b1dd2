"""The demo's accounts and practice competitions. Running it again adds only what is missing."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from caloarena.app.rules import accounts, benchmarks, competitions
from caloarena.app.settings import settings
from caloarena.app.storage import storage
from caloarena.data.preparer import Progress, prepare_demo
from caloarena.scorer.task import task_names

ORGANIZER = "demo-organizer"
STUDENT = "demo-student"


def demo_sign_ins() -> dict[str, str]:
    """Make the demo's accounts, and return each generated password that still works."""
    path = settings().folder("secrets") / "demo_passwords.json"
    passwords: dict[str, str] = json.loads(path.read_text()) if path.exists() else {}
    for name in (STUDENT, ORGANIZER):
        if accounts.find_user(name) is None:
            passwords[name] = accounts.new_password()
            path.write_text(json.dumps(passwords))
            accounts.create_user(name, passwords[name], organizer=name == ORGANIZER)
    return {name: word for name, word in passwords.items() if accounts.has_password(accounts.find_user(name), word)}


def ensure_demo_competitions(progress: Progress) -> None:
    # Somebody else may have registered that name before the demo first ran.
    owner = user if (user := accounts.get_user(ORGANIZER)).is_organizer else None
    for task in task_names():
        if competitions.find_competition(task) is None:
            with TemporaryDirectory(dir=storage().incoming) as folder:
                if bundle := prepare_demo(task, Path(folder, "bundle"), progress=progress):
                    competitions.add_competition(None, bundle, task, owner=owner, is_open=True)
    # Only now, so that they do not slow the start; and at every start, since an extra may have been installed.
    for competition in competitions.managed_by(owner) if owner else ():
        if competition.slug in task_names() and competition.rounds:
            benchmarks.run_baselines(None, competition.rounds[0])
