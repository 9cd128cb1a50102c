"""The tracker behind the inferencer and the test loop. tests/tracking has the tracker itself."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmvid_plugin import VideoInferencer
from mmvid_plugin.utils.errors import UserError
from mmvid_plugin.video.reading import open_frames
from mmvid_plugin.video.sources import open_source

from ..helpers import load, save

NAMES = ("car", "traffic light")


def scene(count=40):
    """A still texture, with a bright square that moves 2 pixels a frame."""
    background = np.random.default_rng(0).integers(40, 120, (30, 50, 3), np.uint8)
    images = [background.repeat(4, 0).repeat(4, 1) for _ in range(count)]
    for t, image in enumerate(images):
        image[60:100, 10 + 2 * t : 50 + 2 * t] = 255
    return images


def find_square(image):
    """A traffic light that stands still, then the square as a car."""
    x = int(np.argmax(image[80, :, 0] == 255))
    return [[150, 5, 170, 45], [x, 60, x + 40, 100]], [0.95, 0.9], [1, 0]


def rows(results):
    return [result.to_dict() for result in results]


def test_a_function_is_tracked_from_fewer_frames():
    calls = []
    track = VideoInferencer(
        lambda image: calls.append(1) or find_square(image), names=NAMES, track=True, every=4
    )
    results = list(track(scene()))
    assert len(calls) == 11 and [r.frame for r in results] == list(range(40))
    for t, result in enumerate(results):
        assert result.names == ["traffic light", "car"] and result.tracks.tolist() == [1, 2]
        np.testing.assert_allclose(result.boxes[1], [10 + 2 * t, 60, 50 + 2 * t, 100], atol=3)


def test_chosen_classes_are_numbered_from_one():
    results = VideoInferencer(find_square, names=NAMES, track=True, classes=["Car"])(scene(5))
    assert [(r.names, r.tracks.tolist()) for r in results] == [(["car"], [1])] * 5
    with pytest.raises(UserError, match="Did you mean 'traffic light'"):
        VideoInferencer(find_square, names=NAMES, classes="trafic_light")
    with pytest.raises(UserError, match="It has person, apple"):
        VideoInferencer(find_square, names=("person", "apple"), classes="people")


@pytest.mark.parametrize(
    "found",
    [None, ([[0, 0, 1]], [0.5], [0]), ([[0, 0, 1, 1]], [50], [0]), ([[0, 0, 1, 1]], [1], [2])],
)
def test_a_function_that_returns_something_else_is_refused(found):
    with pytest.raises(UserError, match="on frame 0, the function did not return"):
        list(VideoInferencer(lambda _: found, names=NAMES)(scene(1)))


@pytest.mark.parametrize("cut", [0, 30])
def test_a_stopped_run_goes_on_from_its_journal(cut):
    calls, journal = [], Path("journal")
    track = VideoInferencer(
        lambda image: calls.append(1) or find_square(image), names=NAMES, track=True, every=2
    )
    expected, total = rows(track.detect(open_source(scene(60)))), len(calls)
    calls.clear()
    stopped = track.detect(open_source(scene(60)), journal=journal)
    first = [next(stopped) for _ in range(10)]
    stopped.close()
    journal.write_bytes(journal.read_bytes()[: -cut or None])
    assert rows(first) + rows(track.detect(open_source(scene(60)), 10, journal)) == expected
    assert len(calls) == total + bool(cut)


@pytest.mark.parametrize("mode", ["video", "live"])
def test_starting_late_gives_the_unbroken_runs_results(selsa_run, shapes, mode):
    images = [frame.image for frame in open_frames(shapes / "frames/val_000")] * 4
    detect = VideoInferencer(selsa_run, mode=mode)
    whole, late = (rows(detect.detect(open_source(images), start)) for start in (0, 13))
    assert late == whole[13:]


@pytest.mark.parametrize("mode", ["video", "live"])
def test_testing_tracks_through_unlabelled_frames_as_the_api_does(mmvid, selsa_run, shapes, mode):
    content = load(shapes / "val.json")
    for image in content["images"]:
        image["is_labeled"] = image["frame_id"] % 2 == 1
    Path("sparse").mkdir()
    save(dict(content, info=dict(frames_dir=str(shapes / "frames"))), "sparse/val.json")
    flags = ["--track", "--every", 2, *["--live"] * (mode == "live")]
    printed = mmvid("test", selsa_run, "--data", "sparse", "--out", "found.json", *flags).out

    track = VideoInferencer(selsa_run, track=True, every=2, mode=mode)
    expected = [
        (track_id, pytest.approx(score))
        for result in track.detect(open_frames(shapes / "frames/val_001"))
        for track_id, score in zip(result.tracks, result.scores, strict=True)
    ]
    found = [(d["track_id"], d["score"]) for d in load("found.json") if d["image_id"] > 6]
    assert found and found == expected
    scores = json.loads(mmvid("eval", "sparse/val.json", "found.json", "--tracking", "--json").out)
    assert f"ilsvrc/HOTA: {scores['HOTA']:.4f}" in printed
