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
from tests.support.services import Postgres, free_port, kill_family, program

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


def test_the_files_own_commands_take_a_submission_to_its_score(tmp_path, toy_bundle):
    web, database, broker = free_port(), free_port(), free_port()
    services = services_of(tmp_path, SECRETS | {"CALOARENA_WORKER_PROCESSES": 1, "CALOARENA_WEB_PROCESSES": 1})
    account = services["postgres"]["environment"]
    postgres = Postgres(user=account["POSTGRES_USER"], password=account["POSTGRES_PASSWORD"])
    # What a container has to itself becomes a free port on loopback, or a folder.
    addresses = {"@postgres:5432": f"@127.0.0.1:{database}", "//redis:6379": f"//127.0.0.1:{broker}"}
    host = environment(tmp_path / "data", host="127.0.0.1", port=web) | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), str(postgres.programs), os.environ["PATH"]]),
        "PGPORT": str(database),
        "PGDATA": "data",
        "no_proxy": "127.0.0.1",
    }
    own_options = {
        "postgres": ["-h", "127.0.0.1", "-k", ""],
        "redis": ["--bind", "127.0.0.1", "--port", str(broker)],
    }

    def variables(name):
        given = services[name].get("environment", {})
        return host | {
            key: re.sub("|".join(addresses), lambda old: addresses[old[0]], text) for key, text in given.items()
        }

    def run(name, *command):
        return subprocess.run(command, env=variables(name), capture_output=True, text=True)

    def is_healthy(name):
        first, *rest = services[name]["healthcheck"]["test"][1:]
        return run(name, first, *(["-p", str(broker)] if name == "redis" else []), *rest).returncode == 0

    with ExitStack() as stack, (tmp_path / "log").open("w") as log:
        stack.callback(shutil.rmtree, postgres.folder)

        def start(name):
            program(services[name]["command"][0], *host["PATH"].split(os.pathsep))
            command = [*services[name]["command"], *own_options.get(name, ())]
            options = postgres.options if name == "postgres" else {"cwd": tmp_path}
            process = subprocess.Popen(command, env=variables(name), stdout=log, stderr=log, **options)
            stack.callback(kill_family, process)
            return process

        servers = [start("postgres"), start("redis")]
        wait_for(lambda: is_healthy("postgres") and is_healthy("redis"))
        assert (
            run("web", "createdb", "-h", "127.0.0.1", "-U", "caloarena", "caloarena").returncode == 0
        )  # as the image does
        assert not is_healthy("web")
        ours = [start("web"), start("worker")]  # at once, on an empty database
        wait_for(lambda: is_healthy("web") and is_healthy("worker"))

        token = json.loads(run("web", "caloarena", "admin", "add-user", "ada", "--json").stdout)["token"]
        run("web", "caloarena", "admin", "add-competition", toy_bundle.root, "--slug", "school", "--open")
        with Client(f"http://127.0.0.1:{web}", token, progress=False) as client:
            client.join("school")
            result = client.submit("school", answer(toy_bundle, 0.3), wait=True, check=False)
        assert result["public_score"] == score(answer(toy_bundle, 0.3), toy_bundle)["public"]["score"]

        for process in ours:
            process.terminate()
        assert [process.wait(60) for process in ours] == [0, 0]
        assert not is_healthy("worker")
        for process in servers:
            process.terminate()
            process.wait(60)
    assert "This server runs no worker" in (tmp_path / "log").read_text()
