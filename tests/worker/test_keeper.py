"""Files that attack a real worker. Its leases last an hour, so nothing here can be waiting for one to run out."""

import gzip
import io
import zipfile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caloarena.app.rules import competitions, console
from caloarena.data.preparer import prepare_demo
from caloarena.worker import leases
from tests.support import traps
from tests.support.server import wait_for
from tests.support.services import have_ended
from tests.support.workers import Worker, count_jobs, installation, reaching

HEADER = b"uniqueID,clusterID\n"
PATIENT = {"lease_seconds": 3600}


def send(person, content, slug="school"):
    reply = person.upload(content, slug)
    reply.request.input_stream.close()  # the test client spools a large body to a file
    return reply.json["id"]


@pytest.fixture
def site(tmp_path, toy_bundle):
    with installation(tmp_path / "home", toy_bundle) as arena:
        arena.school, arena.home = traps.trapped_competition(arena), tmp_path / "home"
        arena.ada, arena.bob = (arena.person(name).join() for name in ("ada", "bob"))
        arena.spring = lambda trap: send(arena.ada, traps.springing(toy_bundle, trap))
        yield arena


def test_a_file_that_kills_its_process_fails_with_a_reason_and_blocks_nobody(site):
    lethal, harmless = site.spring(traps.KILL), site.bob.submit()
    with Worker(site.home, worker_processes=1, **PATIENT) as worker:
        assert reaching(site.ada, lethal)["error"] == leases.LETHAL
        assert site.bob.submission(harmless)["status"] == "scored"  # first, though it came second
        assert site.ada.quota()["used"] == 0
        assert worker.log.read_text().count(f"has died during job=1 kind=score submission={lethal}") == 5


def test_the_time_cap_stops_native_code_while_the_lease_stays_renewed(site):
    endless = site.spring(traps.SPIN)
    with Worker(site.home, worker_processes=1, scoring_seconds=5, lease_seconds=3):
        assert reaching(site.ada, endless)["error"] == "Scoring this file took longer than the limit of 5 s."
        assert (count_jobs(attempts=1), site.ada.quota()["used"]) == (1, 0)


def test_killed_and_cancelled_processes_are_replaced_and_a_stop_hands_jobs_back(site):
    with Worker(site.home, stop_seconds=0.5, **PATIENT) as worker:
        assert reaching(site.bob, site.bob.submit())["status"] == "scored"
        wait_for(lambda: count_jobs() == count_jobs(status="done"))
        for idle in worker.processes():
            idle.kill()
        reaching(site.ada, site.spring(traps.SPIN), "scoring")
        console.cancel(None, site.school, console.overview(site.school).unfinished[0].id)
        wait_for(lambda: "was cancelled or given away" in worker.log.read_text())

        waiting = site.spring(traps.WAIT)
        reaching(site.ada, waiting, "scoring")
        processes = worker.processes()
        worker.process.terminate()
        assert worker.process.wait(60) == 0
        assert have_ended(processes)
    assert site.ada.submission(waiting)["status"] == "queued"
    assert count_jobs(submission_id=waiting, attempts=0) == 1
    assert not console.live_workers()


def gzip_bomb(start, filler):
    return gzip.compress(start) + gzip.compress(filler * (2**24 // len(filler))) * 600  # 10 GB


def zipped(name, blocks):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive, archive.open(name, "w") as member:
        member.writelines(blocks)
    return file.getvalue()


def parquet_bomb():
    labels = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int32), ["a" * 500_000])  # 100 GB
    pq.write_table(
        pa.table({"uniqueID": np.arange(200_000), "clusterID": labels}), file := io.BytesIO(), store_schema=False
    )
    return file.getvalue()


def hdf5(embeddings):
    with h5py.File(content := io.BytesIO(), "w") as file:
        file["uniqueID"] = np.arange(10)
        embeddings(file)
    return content.getvalue()


def npz_bomb():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 256)})
    return zipped("embeddings.npy", [header.getvalue(), bytes(2**20)])


def pickled_npz():
    np.savez(file := io.BytesIO(), uniqueID=np.arange(1), embeddings=np.array([{}], object))
    return file.getvalue()


def test_bombs_are_refused_by_name_under_a_memory_cap_that_works(site, tmp_path):
    competitions.add_competition(None, prepare_demo("continuation", tmp_path / "pairs"), "pairs", is_open=True)
    site.ada.join("pairs")
    link = h5py.ExternalLink(str(site.bundle.private / "truth.h5"), "labels")
    bombs = [
        ("school", gzip_bomb(HEADER, b"1,1\n"), "ids"),
        ("school", gzip_bomb(HEADER + b"1,", b"a"), "line of more than"),
        ("school", gzip_bomb(HEADER, b"\n"), "empty"),
        ("school", zipped("a.csv", [HEADER, *[b"1,1\n" * 2**20] * 30]), "ids"),
        ("school", zipped("../a.csv", [HEADER]), "leads out of the archive"),
        ("school", parquet_bomb(), "values of more than"),
        ("pairs", hdf5(lambda file: file.create_dataset("embeddings", (10**9, 256), "f4", chunks=True)), "unpack"),
        ("pairs", hdf5(lambda file: file.update(embeddings=link)), "link"),
        ("pairs", npz_bomb(), "unpack"),
        ("pairs", pickled_npz(), "pickle"),
    ]
    sent = [send(site.ada, content, slug) for slug, content, _ in bombs]
    with Worker(site.home, worker_processes=1, scoring_memory_gb=1, scoring_seconds=60, **PATIENT) as worker:
        errors = [reaching(site.ada, each)["error"] for each in sent]
        assert [error for error, (*_, cause) in zip(errors, bombs, strict=True) if cause not in error] == []
        assert "has died" not in worker.log.read_text()
        swelling = reaching(site.ada, site.spring(traps.SWELL))
        assert swelling["error"] == "Scoring this file needed more than the limit of 1 GB of memory."
        assert site.ada.quota()["used"] == 0
