import signal

import numpy as np
import pytest

from mmvid_plugin import VideoInferencer
from mmvid_plugin.video.reading import open_frames

from ..helpers import TINY_SSD
from .films import number_of


@pytest.fixture
def videos(shapes):
    return [
        [frame.image for frame in open_frames(shapes / "frames" / f"val_00{i}")] for i in (0, 1)
    ]


@pytest.fixture
def infer(mmvid, ssd_run):
    def run(source, *flags, model=(TINY_SSD, ssd_run), command=mmvid):
        return command(
            "infer", source, "--config", model[0], "--checkpoint", model[1], "--out", "out", *flags
        )

    return run


class Reader:
    """Stands in for a model: on picture n of ``films.numbered``, it finds a box at x = n / 2."""

    def __init__(self):
        self.names, self.seen = ["car", "bus"], []
        self.before_each = lambda number: None

    def __call__(self, image):
        self.before_each(number := number_of(image))
        self.seen.append(number)
        boxes = [[number / 2, 2, number / 2 + 20, 22], [40, 30, 60, 46]]
        return np.array(boxes), np.array([0.9, 0.8]), np.array([0, 1])


@pytest.fixture
def reader(monkeypatch):
    """Makes the commands run a ``Reader``, whose right answers are known."""
    reader = Reader()

    def build(_model, args):
        names = ("mode", "score_thr", "track", "every", "classes")
        settings = {name: getattr(args, name) for name in names if name in args}
        inferencer = VideoInferencer(reader, names=reader.names, **settings)
        inferencer.identity = settings
        return inferencer

    monkeypatch.setattr("mmvid_plugin.cli.inference.build_inferencer", build)
    return reader


@pytest.fixture(autouse=True)
def _ctrl_c_works():
    """A shell starts its background jobs with Ctrl-C ignored, and mmvid leaves that so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
