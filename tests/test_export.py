"""Exported folders against the torch models that they were made from."""

import json
import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmdet.registry import MODELS

from mmvid_plugin import VideoInferencer
from mmvid_plugin.engine.config import load_config
from mmvid_plugin.export.check import random_frame, score_difference
from mmvid_plugin.export.selsa_exporter import SELSAExporter
from mmvid_plugin.export.writer import export_model
from mmvid_plugin.video.journal import RawDetections

from .helpers import ROOT, TINY_SELSA, load, read_jsonl, save, write_video
from .tiny_models import needs_transformers, tiny_hugging_face, tiny_mmdet_config

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

DRCONV_FPN = {
    "model.backbone.type": "DynamicResNet",
    "model.backbone.dcn": dict(type="DRConv"),
    "model.backbone.stage_with_dcn": (False, True, True),
    "model.roi_head.bbox_roi_extractor.featmap_strides": [8, 16],
    "model.roi_head.bbox_roi_extractor.finest_scale": 16,
    "model.roi_head.bbox_head.reg_class_agnostic": False,
    "model.test_cfg.rpn.max_per_img": 100,  # more than there are, so that their number varies
}
PLAIN_SELSA = {"model.roi_head.similarity": None, "model.roi_head.normalize": False}


@pytest.fixture(scope="module")
def selsa_onnx(selsa_run, tmp_path_factory):
    export_model(selsa_run, None, folder := tmp_path_factory.mktemp("selsa_onnx"))
    return folder


def random_checkpoint(config, options=None, classes=None):
    """Layers that start at zero get weights too. They would otherwise hide the attention."""
    cfg = load_config(config)
    cfg.merge_from_dict(options or {})
    model = MODELS.build(cfg.model)
    for parameter in model.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    meta = dict(dataset_meta=dict(classes=classes)) if classes else {}
    torch.save(dict(state_dict=model.state_dict(), meta=meta), "random.pth")
    return "random.pth"


def frames(size, count=4):
    random = np.random.default_rng(7)
    return [random_frame(size, random) for _ in range(count)]


def assert_same_detections(folder, *model, modes=("video",), size=(150, 333), **options):
    """On a size of frame that was neither traced nor checked. Returns each mode's scores."""
    scores = {}
    for mode in modes:
        expected = VideoInferencer(*model, mode=mode, score_thr=0, **options)(frames(size))
        found = VideoInferencer(folder, mode=mode, score_thr=0)(frames(size))
        for a, b in zip(expected, found, strict=True):
            assert len(a.scores) and a.classes == b.classes
            np.testing.assert_allclose(b.scores, a.scores, atol=1e-4)
            # Rounding may swap two detections of almost the same score.
            same = (abs(a.boxes[:, None] - b.boxes).max(2) < 0.05) & (a.labels[:, None] == b.labels)
            assert same.any(0).all() and same.any(1).all()
        scores[mode] = b.scores
    return scores


def test_s_selsa_in_every_mode(selsa_run, selsa_onnx):
    scores = assert_same_detections(selsa_onnx, selsa_run, modes=("video", "live", "still"))
    assert abs(scores["video"][0] - scores["still"][0]) > 1e-4  # so the references were used


@pytest.mark.parametrize("options", [DRCONV_FPN, PLAIN_SELSA], ids=["drconv_fpn", "plain"])
def test_other_forms_of_selsa(options):
    checkpoint = random_checkpoint(TINY_SELSA, options)
    export_model(TINY_SELSA, checkpoint, "onnx", options)
    assert_same_detections("onnx", TINY_SELSA, checkpoint, cfg_options=options)


def test_siamese_ssd_from_the_command_line(mmvid, ssd_run, selsa_onnx):
    shutil.copytree(selsa_onnx, "onnx")  # an earlier export, with one graph more
    assert "within" in mmvid("export", ssd_run, "--out", "onnx").out
    written = {path.name for path in Path("onnx").iterdir() if path.is_file()}
    assert written == {"model.json", "encode.onnx", "detect.onnx"}
    assert_same_detections("onnx", ssd_run)


@needs_transformers
@pytest.mark.parametrize("kind", ["detr", "rt_detr_v2"])
def test_hugging_face(kind):
    export_model(model := tiny_hugging_face(kind, "model"), None, "onnx")
    assert_same_detections("onnx", model)


@needs_transformers
def test_video_head():
    options = {"model.detector.pretrained": str(tiny_hugging_face("detr", "model"))}
    options["model.classes"] = ("disc", "rider")
    checkpoint = random_checkpoint("video-head_detr_r50", options, ("disc", "rider"))
    export_model("video-head_detr_r50", checkpoint, "onnx", options)
    shutil.move("model", "away")
    assert VideoInferencer("onnx").classes == ("disc", "rider")  # it needs no other file
    shutil.move("away", "model")
    model, modes = ("video-head_detr_r50", checkpoint), ("video", "live", "still")
    scores = assert_same_detections("onnx", *model, modes=modes, cfg_options=options)
    assert abs(scores["video"][0] - scores["still"][0]) > 1e-4


def test_video_head_on_faster_rcnn():
    detector = load_config(tiny_mmdet_config("faster_rcnn")).model
    detector.test_cfg.rpn.update(nms_pre=10, max_per_img=60)  # so that some rows are padding
    cfg = load_config("video-head_faster-rcnn_r50")
    cfg.model.classes, cfg.model.detector.detector = ("dog", "rider"), detector
    cfg.test_dataloader.dataset.pipeline[2].transforms[0].scale = (160, 128)
    cfg.dump("head.py")
    export_model("head.py", checkpoint := random_checkpoint("head.py"), "onnx")
    assert_same_detections("onnx", "head.py", checkpoint)


def test_tracks_are_those_of_torch(mmvid, selsa_run, selsa_onnx):
    video = write_video("clip.mov", frames((120, 200), 1) * 5)
    for out, model in (("torch", selsa_run), ("onnx", selsa_onnx)):
        mmvid("track", video, "--model", model, "--score-thr", 0.05, "--out", out)
    expected, found = (next(Path(out).rglob("*.jsonl")).read_text() for out in ("torch", "onnx"))
    numbers = [list(map(float, re.findall(r"\d+\.?\d*", text))) for text in (expected, found)]
    assert "track" in found and len(read_jsonl(next(Path("onnx").rglob("*.jsonl")))) >= 5
    np.testing.assert_allclose(*numbers, atol=0.11)


def test_scoring_gives_the_detections_of_torch(mmvid, shapes, selsa_run, selsa_onnx):
    for out, model in (("torch.json", selsa_run), ("onnx.json", selsa_onnx)):
        mmvid("test", "--model", model, "--data", shapes, "--out", out)
    expected, found = ([row["score"] for row in load(f)] for f in ("torch.json", "onnx.json"))
    assert expected
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_example_in_the_docs_needs_only_onnx_runtime(selsa_run, selsa_onnx):
    shutil.copytree(selsa_onnx, "clip_onnx")
    cv2.imwrite("frame.png", frame := frames((120, 160), 1)[0])  # of the network's own size
    (code,) = re.findall(
        r"```python\n(import json.*?)```", (ROOT / "docs/export.md").read_text(), re.S
    )
    exec(code, names := {})
    (expected,) = VideoInferencer(selsa_run, mode="live", score_thr=0)([frame])
    best = names["found"]["scores"].argmax()
    assert names["found"]["scores"][best] == pytest.approx(expected.scores[0], abs=1e-4)
    np.testing.assert_allclose(names["found"]["boxes"][best], expected.boxes[0], atol=0.05)


def test_a_graph_that_fits_only_the_traced_size_is_not_written(monkeypatch, refused, selsa_run):
    detect = SELSAExporter.detect

    def with_fixed_size(self, key, references, meta):
        return detect(self, key, references, dict(img_shape=tuple(map(float, meta["img_shape"]))))

    monkeypatch.setattr(SELSAExporter, "detect", with_fixed_size)
    assert "ONNX gives other boxes" in refused("export", selsa_run, "--out", "onnx")
    assert not list(Path().iterdir())


def test_score_difference():
    def found(labels, scores, lefts):
        boxes = np.array([[x, 0, x + 9, 9] for x in lefts], float).reshape(-1, 4)
        return RawDetections(np.array(labels), np.array(scores), boxes, None)

    own = found([0, 1], [0.9, 0.5], [0, 20])
    assert score_difference(own, found([1, 0], [0.52, 0.9], [20, 0.5]), 1) == pytest.approx(0.02)
    assert score_difference(own, found([0, 0], [0.9, 0.5], [0, 20]), 1) == np.inf
    assert score_difference(own, found([0, 1], [0.9, 0.5], [0, 22]), 1) == np.inf
    assert score_difference(own, found([0, 1], [0.9, np.nan], [0, 20]), 1) == 1
    assert score_difference(found([], [], []), found([], [], []), 1) == np.inf


def test_other_models_and_places_are_refused(refused, selsa_run, selsa_onnx):
    config = tiny_mmdet_config("retinanet")
    line = refused("export", config, random_checkpoint(config), "--out", "onnx")
    assert "RetinaNet cannot be exported" in line
    assert "cannot be exported" in refused("export", selsa_onnx, "--out", "onnx")
    temporal = {"model.roi_head.type": "TemporalRoIHead"}
    with pytest.raises(ValueError, match="cannot be exported: TemporalRoIHead"):
        export_model(TINY_SELSA, random_checkpoint(TINY_SELSA, temporal), "onnx", temporal)
    assert "a folder of its own" in refused("export", selsa_run, "--out", selsa_run)
    mine = save("mine", "model.json")
    assert "mmvid did not write it" in refused("export", selsa_run, "--out", ".")
    assert load(mine) == "mine"


def test_misuse_of_a_folder_gets_one_line(monkeypatch, refused, selsa_run, selsa_onnx):
    shutil.copytree(selsa_onnx, "onnx")
    infer = (
        "infer",
        write_video("clip.mov", frames((48, 64), 1)),
        "--out",
        "out",
        "--model",
        "onnx",
    )
    assert "name no checkpoint" in refused(*infer, "--checkpoint", selsa_run)
    assert "an exported model cannot do this" in refused(*infer, "--compile")
    assert "rpn" in refused(*infer, "--cfg-options", "model.test_cfg.rpn.max_per_img=5")
    Path("onnx/detect.onnx").write_bytes(b"cut short")
    assert "cannot load" in refused(*infer)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install" in refused(*infer)


@pytest.mark.parametrize(
    "change",
    [
        dict(pipeline=[dict(type="os.mkdir", path="ran")]),
        dict(test_cfg=dict(method="per_class", max_per_img=9, nms=dict(type="open('ran', 'w')"))),
        dict(data_preprocessor=dict(type="os.mkdir", path="ran")),
    ],
)
def test_a_strangers_folder_runs_no_code(selsa_onnx, change):
    shutil.copytree(selsa_onnx, "onnx")
    Path("onnx/model.json").write_text(json.dumps(load("onnx/model.json") | change))
    with pytest.raises(ValueError, match=r"model\.json (could run code|is not the description)"):
        VideoInferencer("onnx")
    assert not Path("ran").exists()


def test_settings_and_weights_tell_runs_apart(selsa_onnx):
    import onnx

    shutil.copytree(selsa_onnx, "onnx")
    few = VideoInferencer("onnx", score_thr=0, cfg_options={"model.test_cfg.max_per_img": 2})
    assert [len(result.scores) for result in few(frames((48, 64), 1))] == [2]
    before = VideoInferencer("onnx").identity
    graph = onnx.load("onnx/detect.onnx")
    graph.graph.initializer[0].raw_data = bytes(len(graph.graph.initializer[0].raw_data))
    onnx.save(graph, "onnx/detect.onnx")
    assert VideoInferencer("onnx").identity != before
