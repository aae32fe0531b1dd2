"""docker-compose.yml, as Compose reads it, with its commands run as processes. No container is started."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from caloarena.cli.client import Client
from caloarena.scorer.scoring import score
from tests.support.bundles import answer
from tests.support.server import environment, wait_for
from tests.support.services import Postgres, free_port, program

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word#1", "CALOARENA_SECRET_KEY": "a key of sixteen characters"}


def configure(folder, variables):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": folder}, capture_output=True, text=True)


def services_of(folder, variables):
    done = configure(folder, variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def image_environment():
    words = re.search(r"^ENV (.*?)(?<!\\)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE | re.DOTALL)[1]
    return dict(word.split("=", 1) for word in shlex.split(words.replace("\\\n", "")))


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(tmp_path, secret):
    done = configure(tmp_path, {name: value for name, value in SECRETS.items() if name != secret})
    assert done.returncode
    assert secret in done.stderr


def test_only_the_web_port_is_published_and_data_is_in_volumes(tmp_path):
    services = services_of(tmp_path, SECRETS)
    assert {name: [port["target"] for port in each["ports"]] for name, each in services.items() if "ports" in each} == {
        "web": [int(image_environment()["CALOARENA_PORT"])]
    }
    assert all(each["healthcheck"]["test"] and "container_name" not in each for each in services.values())
    mounts = {name: [volume["target"] for volume in each.get("volumes", ())] for name, each in services.items()}
    assert mounts["web"] == mounts["worker"] == [image_environment()["CALOARENA_HOME"]]
    assert mounts["postgres"] == ["/var/lib/postgresql/data"]
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


class Project(ExitStack):
    """The services as processes. What a container has to itself becomes a free port on loopback, or a folder."""

    def __init__(self, folder, services):
        super().__init__()
        self.folder, self.services, self.ports = folder, services, {name: str(free_port()) for name in services}
        self.log = self.enter_context((folder / "log").open("w"))
        account = services["postgres"]["environment"]
        self.postgres = Postgres(user=account["POSTGRES_USER"], password=account["POSTGRES_PASSWORD"])
        self.callback(shutil.rmtree, self.postgres.folder)
        self.path = os.pathsep.join([sysconfig.get_path("scripts"), str(self.postgres.programs), os.environ["PATH"]])

    def variables(self, name):
        given = json.dumps(self.services[name].get("environment", {}))
        for service, port in (("postgres", 5432), ("redis", 6379)):
            given = given.replace(f"{service}:{port}", f"127.0.0.1:{self.ports[service]}")
        own = environment(self.folder / "data", host="127.0.0.1", port=self.ports["web"])
        places = {"PATH": self.path, "PGPORT": self.ports["postgres"], "PGDATA": "data", "no_proxy": "127.0.0.1"}
        return json.loads(given) | own | places

    def start(self, name):
        loopback = {
            "postgres": ["-h", "127.0.0.1", "-k", ""],
            "redis": ["--bind", "127.0.0.1", "--port", self.ports["redis"]],
        }
        command = [*self.services[name]["command"], *loopback.get(name, ())]
        program(command[0], self.path)
        options = self.postgres.options if name == "postgres" else {"cwd": self.folder}
        process = subprocess.Popen(command, env=self.variables(name), stdout=self.log, stderr=self.log, **options)
        self.callback(process.wait, 60)
        self.callback(process.terminate)
        return process

    def execute(self, name, *command, check=True):
        return subprocess.run(command, env=self.variables(name), capture_output=True, text=True, check=check)

    def is_healthy(self, name):
        first, *rest = self.services[name]["healthcheck"]["test"][1:]
        port = ["-p", self.ports[name]] if name == "redis" else []
        return self.execute(name, first, *port, *rest, check=False).returncode == 0


def test_the_files_own_commands_take_a_submission_to_its_score(tmp_path, toy_bundle):
    services = services_of(tmp_path, SECRETS | {"CALOARENA_WORKER_PROCESSES": 1, "CALOARENA_WEB_PROCESSES": 1})
    with Project(tmp_path, services) as project:
        for name in services["web"]["depends_on"]:
            project.start(name)
            wait_for(lambda name=name: project.is_healthy(name))
        project.execute("web", "createdb", "-h", "127.0.0.1", "-U", "caloarena", "caloarena")  # as the image does
        assert not project.is_healthy("web")
        ours = [project.start("web"), project.start("worker")]  # at once, on an empty database
        wait_for(lambda: project.is_healthy("web") and project.is_healthy("worker"))

        ada = json.loads(project.execute("web", "caloarena", "admin", "add-user", "ada", "--json").stdout)
        project.execute("web", "caloarena", "admin", "add-competition", toy_bundle.root, "--slug", "school", "--open")
        with Client(f"http://127.0.0.1:{project.ports['web']}", ada["token"], progress=False) as client:
            client.join("school")
            result = client.submit("school", answer(toy_bundle, 0.3), wait=True, check=False)
        assert result["public_score"] == score(answer(toy_bundle, 0.3), toy_bundle)["public"]["score"]

        for process in ours:
            process.terminate()
        assert [process.wait(60) for process in ours] == [0, 0]
        assert not project.is_healthy("worker")
    assert "This server runs no worker" in (tmp_path / "log").read_text()
