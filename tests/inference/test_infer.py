from pathlib import Path

import numpy as np
import pytest
import torch

from mmvid_plugin import VideoInferencer
from mmvid_plugin.engine import checkpoints
from mmvid_plugin.utils.errors import UserError

from ..helpers import (
    TINY_SELSA,
    TINY_SSD,
    grey_frames,
    load,
    read_jsonl,
    save,
    short_run,
    stock_options,
    write_video,
)


@pytest.fixture(params=["ssd", "selsa"])
def trained(request):
    return dict(ssd=TINY_SSD, selsa=TINY_SELSA)[request.param], request.getfixturevalue(
        f"{request.param}_run"
    )


def detections(results):
    return [result.to_dict()["detections"] for result in results]


@pytest.mark.parametrize("mode", ["video", "live", "still"])
def test_infer_test_and_the_api_give_the_same_boxes(mmvid, infer, shapes, trained, videos, mode):
    flags = [] if mode == "video" else [f"--{mode}"]
    expected = detections(VideoInferencer(*trained, score_thr=0, mode=mode)(iter(videos[1])))
    assert all(expected) and {d["name"] for d in expected[0]} <= {
        "disc",
        "square",
        "triangle",
        "star",
    }
    for source in (write_video("clip.mov", videos[1]), shapes / "frames" / "val_001"):
        printed = infer(source, "--score-thr", 0, *flags, model=trained).out
        assert "6 frames" in printed and (f"{mode} mode" in printed) == (trained[0] == TINY_SELSA)
        assert [line["detections"] for line in read_jsonl("out/detections.jsonl")] == expected

    # The second video of the split, so the first one's memory must not reach it.
    mmvid("test", *trained, "--data", shapes, "--out", "found.json", *flags)
    found = [d for d in load("found.json") if d["image_id"] > 6]
    rows = [
        [d["category_id"] - 1, d["score"], *d["bbox"][:2], *np.add(d["bbox"][:2], d["bbox"][2:])]
        for d in found
    ]
    np.testing.assert_allclose(
        rows, [[d["label"], d["score"], *d["xyxy"]] for f in expected for d in f], atol=1e-3
    )


def test_live_mode_answers_before_reading_on(trained, videos):
    detect, read = VideoInferencer(*trained, mode="live", score_thr=0), []
    frames = videos[0] * 3
    results = detect(read.append(frame) or frame for frame in frames)
    early = []
    for count in range(1, 13):
        early += detections([next(results)])
        assert len(read) == count
    assert detections(detect(frames[:12] + videos[1]))[:12] == early


@pytest.mark.parametrize("mode", ["video", "live"])
def test_streams_share_a_model(selsa_run, videos, mode):
    detect = VideoInferencer(TINY_SELSA, selsa_run, mode=mode, score_thr=0)
    together = zip(*zip(*map(detect, videos), strict=True), strict=True)
    assert [detections(stream) for stream in together] == [detections(detect(v)) for v in videos]


def test_one_frame_and_grey_frames(trained, videos):
    detect, grey = VideoInferencer(*trained, score_thr=0), videos[0][0][..., 0]
    (found,) = detections(detect([grey]))
    assert found and [found] == detections(detect([np.dstack([grey] * 3)]))
    with pytest.raises(UserError, match="frame 0 is float64"):
        list(detect([grey / 255]))


def test_batches_give_each_frame_its_own_result(ssd_run, shapes):
    video = shapes / "frames" / "val_000"
    alone, batched = (
        VideoInferencer(TINY_SSD, ssd_run, score_thr=0, batch_size=n)(video) for n in (1, 4)
    )
    for expected, actual in zip(alone, batched, strict=True):
        assert actual.frame == expected.frame
        np.testing.assert_allclose(actual.boxes[:3], expected.boxes[:3], atol=1e-3)


def test_bfloat16_finds_nearly_the_same(trained, videos):
    exact, half = (
        next(VideoInferencer(*trained, score_thr=0, precision=p)(videos[0]))
        for p in ("fp32", "bf16")
    )
    assert half.boxes.dtype == np.float32 and 0 < abs(half.scores[0] - exact.scores[0]) < 0.05


def test_a_checkpoint_of_another_model_is_refused(infer, refused, ssd_run):
    message = infer(
        write_video("clip.mov", grey_frames(1)), model=(TINY_SELSA, ssd_run), command=refused
    )
    assert "but the weights were trained with" in message


def test_mmdets_det_inferencer_runs_siamese_ssd(ssd_run, videos):
    from mmdet.apis import DetInferencer

    stock = DetInferencer(
        str(ssd_run / f"{TINY_SSD}.py"), str(ssd_run / "iter_40.pth"), show_progress=False
    )
    (theirs,) = stock(videos[0][0])["predictions"]
    ours = next(VideoInferencer(TINY_SSD, ssd_run, score_thr=0)(videos[0]))
    np.testing.assert_allclose(theirs["bboxes"], ours.boxes, atol=1e-3)
    assert theirs["labels"] == ours.labels.tolist()


def test_weights_loaded_later_are_the_ones_that_run(trained, videos):
    detect, fresh = (VideoInferencer(*trained, score_thr=0) for _ in range(2))
    before = detections(detect(videos[0]))
    weights = {k: v * 1.05 if "conv1" in k else v for k, v in detect.model.state_dict().items()}
    for inferencer in (detect, fresh):
        inferencer.model.load_state_dict(weights)
    assert detections(detect(videos[0])) == detections(fresh(videos[0])) != before


def test_a_work_folder_alone_is_enough(mmvid, trained, shapes, videos):
    mmvid("infer", shapes / "frames/val_000", "--checkpoint", trained[1], "--score-thr", 0)
    found = [line["detections"] for line in read_jsonl("outputs/infer/val_000/detections.jsonl")]
    assert found == detections(VideoInferencer(*trained, score_thr=0)(videos[0]))


def test_scoring_never_replaces_labels(refused, ssd_run, shapes):
    for name in ("val.json", "train.json"):
        before = (shapes / name).read_bytes()
        assert name in refused("test", ssd_run, "--data", shapes, "--out", shapes / name)
        assert (shapes / name).read_bytes() == before


def test_a_slurm_task_that_runs_alone_replaces_no_file_of_the_users(
    refused, ssd_run, shapes, monkeypatch
):
    monkeypatch.setenv("SLURM_PROCID", "1")
    mine = save(["mine"], "found.json")
    assert "did not write" in refused("test", ssd_run, "--data", shapes, "--out", mine)
    assert load(mine) == ["mine"]


def test_the_checkpoint_is_read_once(ssd_run, monkeypatch):
    read, names = checkpoints.safe_load, []
    monkeypatch.setattr(checkpoints, "safe_load", lambda *args: names.append(args) or read(*args))
    VideoInferencer(ssd_run)
    assert len(names) == 1


def test_a_checkpoints_coco_names_are_scored_under_the_datas_names(mmvid, ssd_run, shapes):
    """mmdet's COCO checkpoints say person, and MOTChallenge's labels say pedestrian."""
    content = checkpoints.read_checkpoint(checkpoints.resolve_checkpoint(ssd_run))
    first, *others = content["meta"]["dataset_meta"]["classes"]
    content["meta"]["dataset_meta"]["classes"] = ("person", *others)
    torch.save(content, "coco.pth")
    labels = load(shapes / "val.json") | dict(info=dict(frames_dir=str(shapes / "frames")))
    for category in labels["categories"]:
        category["name"] = "pedestrian" if category["name"] == first else category["name"].upper()
    Path("data").mkdir()
    save(labels, "data/val.json")

    mmvid("test", ssd_run, "--data", shapes, "--out", "expected.json")
    printed = mmvid("test", "--checkpoint", "coco.pth", "--data", "data", "--out", "found.json")
    assert load("found.json") == load("expected.json")
    assert "scoring person as pedestrian" in printed.err and "not scoring" not in printed.out


def test_a_config_may_spell_the_classes_in_another_way(mmvid, shapes):
    names = ",".join(row["name"].upper() for row in load(shapes / "train.json")["categories"])
    options = [f"{s}_dataloader.dataset.metainfo.classes={names}" for s in ("train", "val")]
    printed = mmvid(
        "train", TINY_SSD, "--cfg-options", *stock_options(shapes), *short_run(1), *options
    )
    assert "Not training on" not in printed.out


def test_scoring_prints_little_and_draws_over_no_file(mmvid, refused, ssd_run, shapes):
    command = ("test", ssd_run, "--data", shapes, "--show-dir")
    assert "not empty" in refused(*command, shapes / "frames")
    printed = mmvid(*command, "drawn", "--out", "found.json").out
    folder = Path(printed.partition("The pictures are in ")[2].splitlines()[0])
    assert len(list(folder.glob("val_00?/*"))) == 12 and len(printed.splitlines()) < 40
    assert "System environment" in next(folder.parent.glob("*.log")).read_text()
    by_folder, by_file = (mmvid("eval", p, "found.json").out for p in (shapes, shapes / "val.json"))
    assert by_folder == by_file
