"""Real PostgreSQL, Redis and S3 servers on loopback, for as long as a test needs them."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.server import wait_for


def program(name, *places):
    """Find a program, or skip the test. In CI a missing one is a failure."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def family_of(process):
    """List a child process and all its descendants, parents first."""
    return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def kill_family(process):
    """End a child process and its descendants as a power cut would: none sees another die."""
    if process.poll() is not None:
        return
    frozen = []
    while new := [member for member in family_of(process) if member not in frozen]:
        for member in new:
            with suppress(psutil.NoSuchProcess):
                member.suspend()
        frozen += new
    for member in frozen:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    wait_for(lambda: have_ended(frozen))


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        """Start empty."""
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(lambda: listens(self.port))
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, fsync=False, user="test", password=None):
        self.fsync = fsync
        self.programs = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))).parent
        self.psycopg = pytest.importorskip("psycopg")
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="caloarena-postgres-"))
        # PostgreSQL refuses to run as root.
        self.options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": self.folder}
        if self.options["user"]:
            shutil.chown(self.folder, "nobody")
        (self.folder / "password").write_text(password or "")
        access = ["-A", "scram-sha-256", "--pwfile", "password"] if password else ["-A", "trust"]
        command = [self.programs / "initdb", "-D", "data", "-U", user, *access, "-E", "UTF8", "--no-sync"]
        subprocess.run([*command, "--no-locale"], check=True, stdout=subprocess.DEVNULL, **self.options)

    def start(self):
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen([*command, f"--fsync={self.fsync}"], stderr=subprocess.DEVNULL, **self.options)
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


class S3:
    """SeaweedFS, which checks signatures. Clients get its address and keys, so they ask no other host."""

    def __init__(self, folder):
        self.weed, self.folder = program("weed"), folder
        self.ports = {f"{part}.port{kind}": 0 for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")}
        while len(set(self.ports.values())) < len(self.ports):
            self.ports = {name: free_port() for name in self.ports}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.keys = {"s3_access_key": "test", "s3_secret_key": uuid.uuid4().hex}
        credentials = [{"accessKey": "test", "secretKey": self.keys["s3_secret_key"]}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = pytest.importorskip("boto3").client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key=self.keys["s3_secret_key"],
        )

    def start(self):
        options = {
            **self.ports,
            "dir": ".",
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1000,
            "volume.minFreeSpace": "100MiB",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.socket",
            "filer.localSocket": "filer.socket",
        }
        command = [self.weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or listens(self.ports["s3.port"]))
        assert self.process.poll() is None, (self.folder / "log").read_text()
        self.client.create_bucket(Bucket="arena")
        return self

    def new_store(self):
        """Return the settings for an empty prefix."""
        return {"s3_url": f"{self.endpoint}/arena/{uuid.uuid4().hex}", **self.keys}

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()
        for part in ("master", "volume", "filer", "s3"):  # it has no option for the place of these
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)
