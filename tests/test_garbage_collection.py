import subprocess
import sys

PROGRAM = """
import atexit, contextlib, sys
from mmvid_plugin.compat.garbage_collection import collector_paused

atexit.register(lambda: print("last words", file=sys.stderr))
with collector_paused(), contextlib.suppress(ImportError):
    import triton
sys.exit("an error")
"""


def test_a_command_ends_with_its_own_messages_and_no_report_of_leaks():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, "an error\nlast words\n")
