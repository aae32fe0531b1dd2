import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from caloarena.scorer.jit import kernel

@kernel
def total(count):
    return np.log(np.arange(1, count)).sum()

print(round(total(4), 6), "numba.typed.dictimpl" in sys.modules)
"""


def test_a_cached_kernel_runs_without_loading_the_compiler(tmp_path):
    script = tmp_path / "program.py"
    script.write_text(PROGRAM)
    first, second = (subprocess.check_output([sys.executable, script], text=True).split() for _ in range(2))
    assert first == ["1.791759", "True"]
    assert second == ["1.791759", "False"]
