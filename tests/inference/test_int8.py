"""DETR in int8 on ONNX Runtime, its cache, and the choice of precision."""

import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from mmvid_plugin import VideoInferencer
from mmvid_plugin.utils.errors import UserError
from mmvid_plugin.video import precision
from mmvid_plugin.video.reading import open_frames

from ..helpers import load, plain_iou, read_jsonl
from ..tiny_models import needs_transformers, tiny_hugging_face

pytestmark = needs_transformers
KEEP_ALL = {"model.test_cfg": dict(score_thr=0, nms_iou=1, same_box_iou=1, part_iof=1)}
FRAMES = Path(__file__).parents[1] / "data/selsa_parity/frames"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A tiny DETR, and a cache that holds its graph."""
    model = tiny_hugging_face("detr", tmp_path_factory.mktemp("detr"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(home := tmp_path_factory.mktemp("cache")))
        VideoInferencer(model, precision="int8")
    return model, home


@pytest.fixture
def detr(prepared, monkeypatch):
    """The tiny DETR, treated as the default model is, with a copy of that cache."""
    model, home = prepared
    monkeypatch.setenv("TORCH_HOME", str(shutil.copytree(home, Path("cache").absolute())))
    monkeypatch.setattr(precision, "_MEASURED", (str(model),))
    return model


def graphs():
    return sorted(Path("cache/hub/mmvid").glob("*.onnx"))


def test_but_for_the_rounding_it_gives_the_float_models_boxes(detr, monkeypatch):
    """A random network amplifies rounding, so real frames test that part, below."""
    monkeypatch.setenv("TORCH_HOME", "unrounded")
    monkeypatch.setattr(
        "onnxruntime.quantization.quantize_static", lambda a, b, *_, **__: shutil.copy(a, b)
    )
    images = [np.random.randint(0, 255, (*size, 3), "u1") for size in ((100, 150), (900, 500))]
    in_torch, in_graph = (
        VideoInferencer(detr, precision=p, score_thr=0, cfg_options=KEEP_ALL)(images)
        for p in ("fp32", "int8")
    )
    for a, b in zip(in_torch, in_graph, strict=True):
        assert len(a.boxes) >= 6 and a.labels.tolist() == b.labels.tolist()
        np.testing.assert_allclose(a.scores, b.scores, atol=1e-4)
        np.testing.assert_allclose(a.boxes, b.boxes, atol=0.1)


def test_once_cached_the_command_runs_without_torch(detr):
    program = "import sys; from mmvid_plugin.cli import main; "
    program += "sys.exit(main() or 'torch' in sys.modules)"
    command = ["track", FRAMES, "--model", detr, "--precision", "int8", "--out", "out"]
    run = subprocess.run([sys.executable, "-c", program, *command], capture_output=True, text=True)
    assert (run.returncode, "preparing" in run.stderr) == (0, False), run.stderr
    assert len(read_jsonl("out/detections.jsonl")) == 20


def test_a_damaged_graph_is_made_again_and_new_weights_get_their_own(detr):
    (graph,) = graphs()
    whole = graph.read_bytes()
    graph.write_bytes(whole[:1000])
    VideoInferencer(detr, precision="int8")
    assert len(graph.read_bytes()) == len(whole)

    copy = Path(shutil.copytree(detr, "copy"))
    first = VideoInferencer(copy, precision="int8").identity
    os.utime(copy / "model.safetensors", ns=(1, 1))
    assert VideoInferencer(copy, precision="int8").identity != first and len(graphs()) == 3


def test_only_tracking_lowers_the_precision_by_default(detr, monkeypatch):
    assert VideoInferencer(detr, device="cpu").precision == "fp32"
    track = VideoInferencer(detr, track=True, device="cpu")
    assert track.precision == "int8"
    assert precision.choose_precision("auto", track.cfg, "cuda:1", track=True) == ("fp16", None)
    monkeypatch.setattr(precision, "_MEASURED", ())
    assert VideoInferencer(detr, track=True, device="cpu").precision == "fp32"


def test_without_a_cache_the_default_runs_in_float32(detr, monkeypatch, capsys):
    Path("file").touch()
    monkeypatch.setenv("TORCH_HOME", "file/cache")
    assert VideoInferencer(detr, track=True, device="cpu").precision == "fp32"
    assert "running in fp32" in capsys.readouterr().err


def test_weights_that_are_loaded_later_take_the_graphs_place(detr):
    detect, image = (
        VideoInferencer(detr, precision="int8", score_thr=0),
        np.zeros((64, 64, 3), "u1"),
    )
    weights = detect.model.state_dict()
    before = next(detect([image]))
    assert (
        before.to_dict()
        == next(VideoInferencer(detr, precision="int8", score_thr=0)([image])).to_dict()
    )
    weights["model.class_labels_classifier.bias"] = weights[
        "model.class_labels_classifier.bias"
    ].new_tensor([0, 0, 0, 99, 0])
    detect.model.load_state_dict(weights)
    assert set(next(detect([image])).names) == {"star"} != set(before.names)


def test_other_models_and_devices_are_refused(detr, ssd_run):
    for model in (ssd_run, tiny_hugging_face("rt_detr_v2", "other")):
        with pytest.raises(UserError, match="only for Hugging Face's DETR"):
            VideoInferencer(model, precision="int8")
    with pytest.raises(UserError, match="only on a CPU"):
        VideoInferencer(detr, precision="int8", device="cuda")


def test_scoring_sees_the_boxes_of_infer(detr, shapes, mmvid):
    mmvid("test", "--model", detr, "--data", shapes, "--precision", "int8", "--out", "found.json")
    frame = load(shapes / "val.json")["images"][0]
    (found,) = VideoInferencer(detr, precision="int8", score_thr=0)(
        shapes / "frames" / frame["file_name"]
    )
    scores = [row["score"] for row in load("found.json") if row["image_id"] == frame["id"]]
    assert len(scores) and sorted(scores, reverse=True) == pytest.approx(found.scores, abs=1e-6)


def test_the_default_model_keeps_its_boxes_on_real_frames(real_data):
    images = [
        frame.image for frame in islice(open_frames(real_data / "pets09/video.avi"), 0, 90, 30)
    ]
    exact = VideoInferencer(score_thr=0.95, device="cpu")(images)
    overlaps = []
    for a, b in zip(exact, VideoInferencer(precision="int8", score_thr=0.1)(images), strict=True):
        overlaps += [max(plain_iou(box, other) for other in b.boxes) for box in a.boxes]
    assert len(overlaps) >= 9 and min(overlaps) > 0.7 and np.mean(overlaps) > 0.9
