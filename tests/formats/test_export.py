"""Detections go out in other tools' formats, and come back through ``convert`` unchanged."""

import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.data.formats.export import OUTPUT_NAMES, export
from mmvid_plugin.evaluation.detections import read_detections
from mmvid_plugin.utils.errors import UserError
from mmvid_plugin.video.outputs import outputs_in

from ..helpers import cocovid, grey_frames, save, write_text, write_video
from .samples import OUT, labeled_frames, save_frames

CLASSES = ["no", "007", '=A1, "<b>&', "dög"]
# For each frame: class, track and x. Track 0 has a gap, and track 5 changes its class.
FRAMES = [
    [],
    [(0, 0, 1.25), (2, None, 30.0)],
    [(0, 0, 2.125), (1, 5, 20.0), (2, None, 31.0)],
    [(3, 5, 21.0)],
    [],
    [(0, 0, 5.5)],
]


def save_lines(path, frames=FRAMES, first=0):
    def detection(label, track, x):
        found = dict(label=label, name=CLASSES[label], score=0.75, xyxy=[x, 4.5, x + 9, 20])
        return found if track is None else dict(found, track=track)

    lines = (
        json.dumps(dict(frame=t, time=t / 10, detections=[detection(*row) for row in rows]))
        for t, rows in enumerate(frames, first)
    )
    return write_text(path, "\n".join(lines) + "\n")


def run(format, folder="runs", frames=FRAMES, first=0, name="clip.mov"):
    lines = save_lines(f"{folder}/detections.jsonl", frames, first)
    if format == "jsonl":
        return lines
    with outputs_in(Path(folder)).staged([OUTPUT_NAMES[format]]) as staging:
        export(format, lines, staging, name=name, size=(64, 48), classes=CLASSES)
    return Path(folder, OUTPUT_NAMES[format])


def in_order(rows):
    """(frame, class, track, x) rows, with tracks numbered as they first appear."""
    ids = {None: None}
    rows = sorted(rows, key=lambda row: (row[0], row[3]))
    return [(t, name, ids.setdefault(track, len(ids)), x) for t, name, track, x in rows]


def expected(first=0):
    return in_order(
        (t, CLASSES[label], track, x)
        for t, rows in enumerate(FRAMES, first)
        for label, track, x in rows
    )


def read_back(contents):
    rows = contents()
    assert all(box[1:] == (4.5, box[0] + 9, 20) for *_, box in rows)
    return in_order((t, name, None if i < 0 else i, box[0]) for t, name, i, box in rows)


@pytest.mark.parametrize("format", [*OUTPUT_NAMES, "jsonl"])
@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize(
    "numbers", [None, range(99), range(1, 99), range(2, 99), range(0, 99, 2)], ids=str
)
def test_a_round_trip(mmvid, contents, format, numbers, first):
    """All of a video or a part of it, from a file or from frames with these ``numbers``."""
    if numbers is None:
        source = write_video("clip.mov", grey_frames(6 + 2 * first))
    else:
        source = "shots"
        for t in range(6 + 2 * first):
            save_frames(f"shots/frame_{numbers[t]:06d}.png", [t])
    mmvid("convert", format, run(format, first=first), "--video", source, *OUT)
    assert read_back(contents) == expected(first)
    assert labeled_frames() == list(range(first, first + 6))
    assert read_annotations("out/train.json").classes == tuple(CLASSES)


@pytest.mark.parametrize("format", OUTPUT_NAMES)
def test_an_export_that_was_moved_still_counts_frames_from_0(mmvid, contents, format):
    for t in range(12):
        save_frames(f"shots/frame_{t + 1:06d}.png", [t])
    moved = run(format, first=3).rename("labels.xml" if format == "cvat" else "fixed")
    mmvid("convert", format, moved, "--video", "shots", *OUT)
    assert read_back(contents) == expected(3)


@pytest.mark.parametrize("format", ["cvat", "coco", "yolo"])
def test_a_part_of_a_video_fits_a_folder_of_just_its_frames(mmvid, contents, format):
    save_frames("part/frame_{:06d}.png", range(3, 9))
    mmvid("convert", format, run(format, first=3), "--video", "part", *OUT)
    assert read_back(contents) == expected(3)


@pytest.mark.parametrize("format", [*OUTPUT_NAMES, "jsonl"])
def test_a_folder_of_clips_comes_back_in_one_command(mmvid, format):
    clips = {"test run": FRAMES, "train": FRAMES[:3], "b.v2": [[], []], "b": FRAMES[1:]}
    for name, frames in clips.items():
        write_video(write_text(f"clips/{name}.mov", ""), grey_frames(len(frames)))
        for written in OUTPUT_NAMES:
            run(written, f"runs/{name}", frames, name=f"{name}.mov")
    mmvid("convert", format, "runs", "--video", "clips", *OUT)
    table = read_annotations("out/train.json")
    assert [name.removesuffix(".mov") for name in table.video_names] == sorted(clips)
    for v, name in enumerate(sorted(clips)):
        assert table.file_names[table.video_starts[v]].startswith(f"{name}.mov/".encode())
        counts = np.diff(table.box_starts)[table.videos == v]
        assert counts.tolist() == list(map(len, clips[name])) and table.labeled.all()
    scores = json.loads(mmvid("eval", "out/train.json", "runs", "--json").out)
    assert scores["mAP"] == 1


def test_other_readers_agree():
    MotChallenge2DBox = pytest.importorskip("trackeval.datasets").MotChallenge2DBox
    coco = COCO(run("coco") / "annotations" / "instances_default.json")
    assert expected() == in_order(
        (
            coco.imgs[row["image_id"]]["frame_id"],
            coco.cats[row["category_id"]]["name"],
            row.get("instance_id"),
            row["bbox"][0],
        )
        for row in coco.anns.values()
    )
    frames, _ = MotChallenge2DBox._load_simple_text_file(run("mot") / "gt" / "gt.txt")
    assert expected() == in_order(
        (int(t) - 1, CLASSES[int(row[7]) - 1], None if row[1] == "-1" else row[1], float(row[2]))
        for t, rows in frames.items()
        for row in rows
    )
    settings = yaml.safe_load((run("yolo") / "data.yaml").read_text(encoding="utf-8"))
    assert list(settings["names"].values()) == CLASSES


def test_frame_ids_that_may_count_from_one_are_not_guessed(refused):
    content = cocovid([[[]] * 3], CLASSES)
    for image in content["images"]:
        image.update(frame_id=image["frame_id"] + 1, file_name=f"{image['frame_id'] + 1}.jpg")
    assert "does not say which" in refused("eval", save(content), run("jsonl"))


def test_corrected_labels_are_not_replaced():
    run("yolo")
    file = run("yolo") / "labels" / "train" / "frame_000003.txt"
    file.write_text(file.read_text().replace("3", "2", 1))
    with pytest.raises(UserError, match="was changed"):
        run("yolo")


@pytest.mark.parametrize("format", ["mot", "cvat", "coco"])
def test_memory_does_not_grow_with_the_video(format):
    def peak_and_size(frames):
        lines = save_lines(f"{frames}.jsonl", [[(0, 1, 1.0), (1, None, 2.0)]] * frames)
        (folder := Path(str(frames))).mkdir()
        tracemalloc.start()
        export(format, lines, folder, name="a", size=(64, 48))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, lines.stat().st_size

    run(format)
    (short_peak, short_size), (long_peak, long_size) = peak_and_size(1000), peak_and_size(4000)
    buffers = 2 * io.DEFAULT_BUFFER_SIZE  # of the two open files; 128 KiB each from Python 3.14 on
    assert short_peak - buffers < short_size / 3
    assert long_peak - short_peak < (long_size - short_size) / 3


def test_detections_are_matched_to_a_part_of_a_video_and_to_its_classes(capsys):
    content = cocovid([[[], []]], classes=("DÖG", "007"))
    content["videos"][0]["name"] = "annotations[2:4]"
    for image in content["images"]:
        image["file_name"] = f"{image['frame_id'] + 2}.jpg"
    found = read_detections(run("jsonl"), read_annotations(save(content)))
    assert (found.frames.tolist(), found.labels.tolist()) == ([0, 1], [1, 0])
    assert found.tracks.tolist() == [5, 5] and found.boxes[:, 0].tolist() == [20, 21]
    assert "left out the classes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("videos", "classes", "names", "message"),
    [
        ([7], CLASSES, "{}", "no line for frame 6"),
        ([6, 6], CLASSES, "{}", "no detections for the video 'v1'"),
        ([6], ["cat"], "{}", "has only ['cat']"),
        ([1], CLASSES, "frame_00000{}3", "does not say which"),
    ],
)
def test_detections_that_do_not_fit_the_annotations(refused, videos, classes, names, message):
    content = cocovid([[[]] * length for length in videos], classes)
    for image in content["images"]:
        image["file_name"] = names.format(image["frame_id"]) + ".png"
    assert message in refused("eval", save(content), run("jsonl"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"frame": 6, "detections": [{"na', "line 7 is not a frame's detections"),
        ('{"frame": 2, "detections": []}', "frame 2 comes after frame 5"),
        ('{"frame": 1000000000, "detections": []}', "the limits are"),
        ('{"frame": 6, "a": ' + "[" * 200_000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_bad_lines(refused, text, message):
    path = write_text("a.jsonl", save_lines("a.jsonl").read_text() + text)
    assert message in refused("eval", save(cocovid([[[]]], CLASSES)), path)
