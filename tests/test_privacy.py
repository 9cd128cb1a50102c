import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

PROGRAM = """
import os, mmvid_plugin
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
import onnxruntime
onnxruntime.SessionOptions()
"""


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs onnxruntime")
def test_onnx_runtime_collects_no_telemetry(tmp_path):
    """With telemetry on, it writes a device id and a queue of events in the user's cache."""
    env = dict(os.environ, HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    env.pop("ORT_DISABLE_TELEMETRY", None)
    subprocess.run([sys.executable, "-c", PROGRAM], env=env, check=True)
    assert not list(tmp_path.iterdir())
