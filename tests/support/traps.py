"""A ranking metric through which a submission can hang, fill or kill the process that scores it."""

import io
import itertools
import os
import signal
import time
from pathlib import Path

# A file springs a trap by having this many clusters in each event.
KILL, SPIN, SWELL, WAIT = 1, 2, 3, 5


def score(solution, submission, row_id_column_name):
    clusters = submission["clusterID"].nunique() / solution["event"].nunique()
    if clusters == KILL:
        os.kill(os.getpid(), signal.SIGKILL)
    elif clusters == SPIN:
        sum(itertools.repeat(0))  # native code that never lets another thread run
    elif clusters == SWELL:
        hoard = [b"x" * 2**24 for _ in range(128)]
        time.sleep(len(hoard))
    elif clusters == WAIT:
        while not Path(os.environ["CALOARENA_HOME"], "gate").exists():
            time.sleep(0.02)
    return clusters


def trapped_competition(arena):
    from caloarena.app.rules import rescoring

    school = arena.competition()
    rescoring.install_metric(school, "traps", Path(__file__).read_text(), "higher")
    rescoring.start_rescore(None, school.rounds[0], metric="traps")
    return school


def springing(bundle, trap):
    import polars as pl

    hits = pl.read_parquet(bundle.public / "test.parquet")
    hits.select("uniqueID", clusterID=pl.int_range(pl.len()).over("event") % trap).write_csv(file := io.BytesIO())
    return file.getvalue()
