"""Real PostgreSQL and Redis servers on loopback, for as long as a test needs them."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.server import wait_for


def program(name, *places):
    """Find a program, or skip the test. In CI a missing one is a failure."""
    if found := shutil.which(name, path=os.pathsep.join([*map(str, places), os.environ["PATH"]])):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        """Start empty."""
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        self.programs = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))).parent
        self.psycopg = pytest.importorskip("psycopg")
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="caloarena-postgres-"))
        # PostgreSQL refuses to run as root.
        self.options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": self.folder}
        if self.options["user"]:
            shutil.chown(self.folder, "nobody")
        command = [self.programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*command, "--no-locale"], check=True, stdout=subprocess.DEVNULL, **self.options)

    def start(self):
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.options)
        wait_for(lambda: self._execute("SELECT 1"))
        return self

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        assert self._execute(f"CREATE DATABASE {name}")
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        try:
            with self.psycopg.connect(f"postgresql://test@127.0.0.1:{self.port}/postgres", autocommit=True) as session:
                session.execute(statement)
        except self.psycopg.OperationalError:
            return False
        return True

    def stop(self):
        self.process.send_signal(3)  # PostgreSQL's immediate shutdown
        self.process.wait()
        shutil.rmtree(self.folder)
