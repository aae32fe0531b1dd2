"""Keep Python's garbage collector from slowing a short-lived process."""

import atexit
import gc


def collect_rarely() -> None:
    """Spare the collector's walks over the numeric libraries' objects, while they load and again at exit.

    Those took a quarter of a small command's time. A process that serves for days should not call this.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
