"""MOT and VisDrone: which frame a row is of, the flags, and the benchmarks' own rules."""

import numpy as np
import pytest

from mmvid_plugin.data.formats.visdrone import covered_area

from ..helpers import load, write_text
from .samples import (
    CLIP,
    OUT,
    box,
    labeled_frames,
    mot_rows,
    save_cvat,
    save_frames,
    save_yolo,
    track,
)

MOT = ["convert", "mot", "in"]


def save_mot(frames, labels="car", **options):
    write_text("in/gt/gt.txt", mot_rows(frames, **options))
    if labels:
        write_text("in/gt/labels.txt", labels)


@pytest.mark.parametrize("flags", [OUT, CLIP])
@pytest.mark.parametrize("exported", [range(3, 15), range(0, 20, 3), [0, 1, 2, 7, 8]])
def test_cvat_counts_the_exported_frames(mmvid, clip, drawn_on, flags, exported):
    save_frames("in/img1/frame_{:06d}.PNG", exported)
    save_mot(dict(enumerate(exported[2:], 3)))
    mmvid(*MOT, *flags)
    assert drawn_on() == list(exported[2:]) and len(labeled_frames()) == len(exported)


@pytest.mark.parametrize("names", [range(4), range(7, 11)])
def test_cvat_takes_a_name_that_is_a_number(mmvid, drawn_on, names):
    save_frames("in/img1/{}.jpg", names)
    save_mot({n: n for n in names[1:]})
    mmvid(*MOT, *OUT)
    assert drawn_on() == list(names[1:])


@pytest.mark.parametrize("labels", ["car", None])
@pytest.mark.parametrize("stray", ["000002 copy.png", "000002.jpg", "Copy of 000002.png", "a.jpg"])
def test_a_stray_file_is_named(refused, stray, labels):
    save_frames("in/img1/{:06d}.png", range(1, 5))
    save_frames(f"in/img1/{stray}", [2])
    save_mot({3: 3}, labels)
    assert stray.removesuffix(".jpg") in refused(*MOT, *OUT)


def test_names_that_may_or_may_not_be_the_numbers(mmvid, refused, drawn_on):
    save_frames("in/img1/shot_{}.jpg", range(3, 9))
    save_mot({4: 4}, labels=None)
    assert "--first-frame N" in refused(*MOT, *OUT)
    mmvid(*MOT, *OUT, "--first-frame", 3)
    assert drawn_on() == [4]


def test_first_frame_and_missing_are_honoured(mmvid, refused, clip, drawn_on):
    save_mot({0: 0, 2: 2})
    assert "--first-frame" in refused(*MOT, *CLIP)
    assert "only on frames 0 to 2 of 20" in mmvid(*MOT, *CLIP, "--first-frame", 0).err
    assert drawn_on() == [0, 2] and len(labeled_frames()) == 20
    mmvid(*MOT, *CLIP, "--first-frame", 0, "--missing", "unlabeled", "--overwrite")
    assert labeled_frames() == [0, 2]


def test_a_flag_that_cannot_apply_is_refused(refused, clip):
    save_cvat(track(box(0)))
    save_frames("in/{}.png", [1])
    save_yolo("in/{}.txt", [1])
    for command in (["cvat", "in", *CLIP], ["yolo", "in", *OUT], ["ilsvrc", "in", *OUT]):
        assert "--first-frame does not apply" in refused("convert", *command, "--first-frame", 1)


def test_train_frames_alone_leaves_the_validation_videos(mmvid, drawn_on):
    for split in ("train", "val"):
        save_frames(f"in/{split}/a/img1/{{}}.jpg", [1, 2, 3])
        write_text(f"in/{split}/a/gt/gt.txt", mot_rows({1: 1, 3: 3}))
    mmvid(*MOT, *OUT, "--train-frames", ":2")
    assert (drawn_on(), drawn_on("out/val.json")) == ([1], [1, 3])


@pytest.mark.parametrize("ending", ["1,2,1.0,7", "1,2,0.5,0,0,31"])
def test_extra_columns_keep_the_class(mmvid, clip, contents, ending):
    save_mot({1: 0}, "car\nbus", ending=ending)
    mmvid(*MOT, *CLIP)
    assert contents()[0][1] == "bus"


def test_seqinfo_is_checked_against_the_frames(mmvid, refused, clip, contents):
    save_mot({1: 9}, labels=None)
    write_text("in/seqinfo.ini", "[Sequence]\nimWidth=128\nimHeight=96\nseqLength=20")
    assert "scaled to fit" in mmvid(*MOT, *CLIP).err
    assert contents()[0][3] == (4, 2, 8.5, 9.5)  # from pixels that count from 1
    for text, message in [("imWidth=96\nimHeight=128", "turned"), ("seqLength=5", "for 5 frames")]:
        write_text("in/seqinfo.ini", text)
        assert message in refused(*MOT, *CLIP, "--overwrite")


@pytest.mark.parametrize(("name", "regions"), [("MOT17-02", 1), ("MOT20-01", 2)])
def test_class_6_is_a_distractor_in_mot20_only(mmvid, contents, name, regions):
    save_frames(f"{name}/img1/{{}}.jpg", [1])
    write_text(f"{name}/gt/gt.txt", "1,1,1,1,5,5,1,1,1\n1,2,9,9,5,5,0,6,1\n1,3,20,9,5,5,0,7,1")
    mmvid("convert", "mot", name, *OUT)
    assert contents() == [(1, "pedestrian", 1, (0, 0, 5, 5))]
    assert len(contents(ignored=True)) == regions


def test_visdrone_does_not_score_objects_in_ignored_regions(mmvid, contents):
    regions = "1,0,0,0,10,10,0,0,0,0\n1,0,10,0,10,10,0,0,0,0\n"
    write_text("in/annotations/a.txt", regions + "1,1,5,3,10,10,1,4,0,0\n1,2,5,6,10,10,1,4,0,0")
    save_frames("in/sequences/a/{}.jpg", [1])
    counts = "1 box, 1 track, 3 ignored regions"
    assert counts in mmvid("convert", "visdrone", "in", *OUT).out
    assert counts in mmvid("check", "out").out
    assert [row[3] for row in contents()] == [(5, 6, 15, 16)]
    assert sum(row["iscrowd"] for row in load("out/train.json")["annotations"]) == 21


def test_covered_area_against_counted_pixels():
    corners = np.random.randint(0, 30, (25, 2))
    boxes = np.hstack([corners, corners + np.random.randint(1, 15, (25, 2))])
    mask = np.zeros((50, 50))
    for x1, y1, x2, y2 in boxes[:5]:
        mask[y1:y2, x1:x2] = 1
    expected = [mask[y1:y2, x1:x2].sum() for x1, y1, x2, y2 in boxes]
    assert covered_area(boxes, boxes[:5]).tolist() == expected
