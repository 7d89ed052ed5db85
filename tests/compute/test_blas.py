import subprocess
import sys

PROGRAM = """
from nightrec.pipeline.compute.blas import serial_blas
with serial_blas():
    pass
import implicit.cpu.als, sklearn.utils, threadpoolctl
with threadpoolctl.threadpool_limits(2), serial_blas():
    print({each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"})
"""


def test_the_limit_holds_for_libraries_that_are_imported_after_its_first_use():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "{1}\n"
