"""Small shower libraries for tests."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caloarena.data.library.showers import SHIPPED_LIBRARY


def shower_table(count, *, skip=0):
    """Return some of the shipped showers, with the columns that `caloarena simulate forward` writes."""
    numbers = np.unique(pq.read_table(SHIPPED_LIBRARY, columns=["shower"])["shower"])[skip : skip + count]
    return pq.read_table(SHIPPED_LIBRARY, filters=pc.field("shower").isin(numbers)).to_pandas()
