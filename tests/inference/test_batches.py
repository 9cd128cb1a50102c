"""A tracker's key frames go through the detector together, where they are known in advance."""

import numpy as np
import pytest

from mmvid_plugin.tracking.tracker import Tracker
from mmvid_plugin.video.frames import Frame
from mmvid_plugin.video.function_model import FunctionModel
from mmvid_plugin.video.session import VideoSession

from .test_tracking import NAMES, find_square, scene


def track(every, batch_size):
    model, batches = FunctionModel(find_square, NAMES), []
    encode = model.encode
    model.encode = lambda frames, positions: batches.append(positions) or encode(frames, positions)
    session = VideoSession(
        model, NAMES, prepare=np.copy, batch_size=batch_size, tracker=Tracker(every=every)
    )
    results = [r for t, image in enumerate(scene(20)) for r in session.push(Frame(image, t / 25))]
    return [result.to_dict() for result in results + session.flush()], batches


@pytest.mark.parametrize(
    ("every", "expected"),
    [(3, [[0, 3, 6, 9], [12, 15, 18], [19]]), (1, np.arange(20).reshape(5, 4).tolist())],
)
def test_a_fixed_step_is_batched(every, expected):
    assert track(every, 4) == (track(every, 1)[0], expected)


def test_auto_chooses_each_frame_from_the_results_so_far():
    assert track("auto", 4) == track("auto", 1)
