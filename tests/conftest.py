import os
from pathlib import Path

import numpy as np
import pytest
import torch

import mmvid_plugin  # noqa: F401
from mmvid_plugin.data.formats.data_folder import write_data_folder
from mmvid_plugin.demo.shapes import generate

from .helpers import TINY_SELSA, TINY_SSD, run_command, train

# `make test` leaves out the tests whose ids hold one of these, and `make test-all` runs them.
SLOW = (
    "test_distributed.py",
    "test_mmdet_models.py",
    "test_a_run_killed_ten_times",
    "test_mmdets_own_scripts",
    "test_the_demo_learns",
    "test_the_small_model_on_imagenet_vid",
    "test_the_whole_imagenet_vid",
    "test_imagenet_vid_scores",
    "test_each_row_is_what_test_and_eval_give",
    "test_mmdets_detectors_train_on_two_ranks",
    "test_sigkill_and_then_torchrun",
    "test_rtsp_keeps_the_cameras_times",
    "test_a_training_step_and_a_test_step",
    "test_the_default_model_keeps_its_boxes",
    "test_a_second_call_runs_only_what_is_missing",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`, and run by `make test-all`")


def pytest_itemcollected(item):
    if any(part in item.nodeid for part in SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _clean_start(tmp_path, monkeypatch):
    from mmengine.registry import init_default_scope

    init_default_scope("mmdet")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture(autouse=True)
def _real_bfloat16(monkeypatch):
    """bf16 runs as asked, even on a CPU where it is slow and would give way to fp32."""
    monkeypatch.setattr("mmvid_plugin.video.predictor.has_fast_bfloat16", lambda: True)


@pytest.fixture(scope="session")
def real_data():
    """Annotated video that cannot be shipped: pets09/, imagenet_vid/ and exports/."""
    if not (folder := os.environ.get("MMVID_REAL_DATA")):
        pytest.skip("MMVID_REAL_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A data folder of generated videos: 4 for training and 2 for validation, of 6 frames each."""
    folder = tmp_path_factory.mktemp("shapes")
    write_data_folder(generate(folder / "frames", train=4, val=2, frames=6), folder)
    return folder


@pytest.fixture(scope="session")
def ssd_run(shapes, tmp_path_factory):
    return train(TINY_SSD, shapes, tmp_path_factory.mktemp("ssd"), iterations=40)


@pytest.fixture(scope="session")
def selsa_run(shapes, tmp_path_factory):
    return train(TINY_SELSA, shapes, tmp_path_factory.mktemp("selsa"), iterations=40)


@pytest.fixture
def mmvid(capsys):
    """Run a command that must succeed, and return what it printed."""

    def run(*arguments):
        capsys.readouterr()
        status = run_command(arguments)
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that must fail with one line, and return that line."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = run_command(arguments)
        except SystemExit as stop:
            status = stop.code
        errors = capsys.readouterr().err
        assert status in (1, 2) and "Traceback" not in errors
        last = errors.splitlines()[-1]
        assert last.startswith("mmvid") and "error: " in last
        return last

    return run
