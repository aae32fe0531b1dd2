"""Time `caloarena submit` and `download` against a server on loopback, beside curl.

python -m benchmarks.client_speed BUNDLE SUBMISSION
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.timing import CALOARENA, time_process
from caloarena.cli.output import print_table
from tests.support.server import Server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("submission", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.bundle, args.submission = args.bundle.resolve(), args.submission.resolve()

    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch, "home"), worker_processes=1) as server:
        server.run("admin", "add-competition", args.bundle, "--slug", "timed", "--open", "--daily-limit", 1000)
        token = server.add_user("timer")["token"]
        server.run("join", "timed", token=token)
        # As a participant would, have the sample at hand for the check.
        server.run("download", "timed", "sample_submission.csv", "--out", scratch, token=token)
        os.chdir(scratch)
        os.environ.update(CALOARENA_URL=server.url, CALOARENA_TOKEN=token, XDG_CACHE_HOME=scratch)
        curl = ["curl", "--silent", "--fail", "--header", f"Authorization: Bearer {token}"]
        address, submit = f"{server.url}/api/v1/competitions/timed", [*CALOARENA, "submit", "timed", args.submission]
        test = next(args.bundle.glob("public/test.*")).name
        commands = {
            "curl, download": [*curl, "--output", Path(scratch, "copy"), f"{address}/files/{test}"],
            "download": [*CALOARENA, "download", "timed", test, "--out", Path(scratch, "files")],
            "curl, upload": [*curl, "--form", f"file=@{args.submission}", f"{address}/submissions"],
            "submit --no-check --no-compress": [*submit, "--no-check", "--no-compress"],
            "submit --no-check": [*submit, "--no-check"],
            "submit": submit,
        }
        rows = []
        for label, command in commands.items():
            runs = []
            for _ in range(args.repeats):
                Path(scratch, "files", test).unlink(missing_ok=True)
                runs.append(time_process(command, repeats=1))
                # The worker shares the cores, so let it finish first.
                for submission in server.api("GET", "/competitions/timed/submissions", token).json()["submissions"]:
                    server.outcome(submission["id"], token)
            median = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
            rows.append([label, f"{median.seconds:.2f}", f"{median.peak_gb:.2f}"])
    print_table(["command", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    main()
