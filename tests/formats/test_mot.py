from pathlib import Path

import pytest

from mmvid_plugin.data.annotations import read_annotations

from ..helpers import grey_frames, load, write_frames, write_text, write_video

GT = "1,0,8,6,16,12.5,1,-1,-1,-1\n2,0,10,6,16,12,1,-1,-1,-1\n4,7,32,24,8,8,1,-1,-1,-1\n"
BOXES = [
    (0, "pedestrian", 1, (8, 6, 24, 18.5)),
    (1, "pedestrian", 1, (10, 6, 26, 18)),
    (3, "pedestrian", 2, (32, 24, 40, 32)),
]
CONVERT = ["convert", "mot", "gt.txt", "--video", "clip.mov", "--out", "out"]


@pytest.mark.parametrize(
    "text",
    [
        GT,
        "\ufeff" + GT.replace("\n", "\r\n\r\n"),
        GT.replace(",", ";").replace(".", ",") + ";;;;\n",
        GT.replace(",", "\t"),
        GT.replace(",", "  "),
        GT.replace(",", ", "),
        GT.replace("\n", ",,\n"),
        GT.replace(",1,-1,-1,-1", ""),
        "Street 2009, camera 1\n\nFrame,ID,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + GT,
        "".join('"' + line.replace(",", '","') + '"\n' for line in GT.splitlines()),
    ],
)
def test_a_table_as_people_save_it(mmvid, video, contents, text):
    write_text("gt.txt", text)
    assert mmvid(*CONVERT).out == "train.json: 1 video, 4 frames, 3 boxes, 2 tracks\n"
    assert contents() == BOXES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GT + "0,1,1,1,5,5,1,-1,-1,-1", "line 4: there is no frame 0"),
        (GT + "5,1,1,1,5,5,1,-1,-1,-1", "line 4: there is no frame 5"),
        (GT + "3,1,1,x,5,5,1,-1,-1,-1", "line 4: 'x' is not a number"),
        (GT + "3,1,1,1,5", "line 4 has 5 values"),
        ("id,frame,x,y,w,h,c,a,b,d\n" + GT, "'id' as column 1"),
        ("", "holds no rows"),
    ],
)
def test_a_bad_table_is_refused_and_leaves_nothing(refused, video, text, message):
    write_text("gt.txt", text)
    assert message in refused(*CONVERT)
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mov", "gt.txt"]


def test_bad_boxes_are_dropped_and_counted(mmvid, video, contents):
    write_text("gt.txt", GT + "3,1,5,5,-4,4,1,-1,-1,-1\n3,2,5,5,4,0,1,-1,-1,-1\n")
    assert "dropped 2 inverted or empty boxes, the first in 000002.jpg" in mmvid(*CONVERT).err
    assert contents() == BOXES


def test_a_tree_with_distractors_and_detector_copies(mmvid, contents):
    for name in ("MOT17-02-DPM", "MOT17-02-SDP"):
        write_text(
            f"MOT17/train/{name}/gt/gt.txt",
            "2,1,1,2,3,4,1,1,0.9\n1,2,5,5,9,9,0,7,1\n1,3,0,0,9,9,0,9,1",
        )
        write_frames(f"MOT17/train/{name}/img1/{{:06d}}.jpg", [1, 2])
    mmvid("convert", "mot", "MOT17", "--out", "out")
    assert contents() == [(1, "pedestrian", 1, (0, 1, 3, 5))]
    assert contents(ignored=True) == [(0, "pedestrian", -1, (4, 4, 13, 13))]


def test_classes_come_from_labels_txt(mmvid, video, contents):
    write_text("gt.txt", "1,1,1,2,3,4,1,2,1")
    write_text("labels.txt", "car\nred bus\n")
    mmvid(*CONVERT)
    assert contents() == [(0, "red bus", 1, (1, 2, 4, 6))]


def test_a_split_by_frames_cuts_the_video(mmvid, video, contents):
    write_text("gt.txt", GT)
    mmvid(*CONVERT, "--val-frames", "1:3")
    assert [row[0] for row in contents()] == [0, 3] and len(load("out/train.json")["videos"]) == 2
    assert [row[0] for row in contents("out/val.json")] == [1]
    mmvid(*CONVERT, "--val-frames", "3:", "--train-frames", ":1", "--overwrite")
    assert [len(load(f"out/{split}.json")["images"]) for split in ("train", "val")] == [1, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--val-frames", "9:"], "selects no frame"),
        (["--val-frames", "2-3"], "not a range"),
        (["--val-frames", "2:", "--train-frames", ":3"], "overlap"),
        (["--val-fraction", "0.5"], "two or more videos"),
    ],
)
def test_bad_splits(refused, video, flags, message):
    write_text("gt.txt", GT)
    assert message in refused(*CONVERT, *flags)


def test_a_split_by_fraction_keeps_videos_whole(mmvid):
    Path("videos").mkdir()
    for name in "abcde":
        write_text(f"tree/{name}/gt/gt.txt", GT)
        write_video(f"videos/{name.upper()}.mov", grey_frames(4))
    mmvid("convert", "mot", "tree", "--video", "videos", "--out", "out", "--val-fraction", 0.4)
    train, val = (read_annotations(f"out/{split}.json") for split in ("train", "val"))
    assert (len(train), len(val)) == (12, 8) and sorted(
        train.video_names + val.video_names
    ) == list("abcde")


def test_an_earlier_conversion_survives(mmvid, refused, video, contents):
    write_text("gt.txt", GT)
    mmvid(*CONVERT)
    assert "--overwrite" in refused(*CONVERT)
    write_text("gt.txt", "9,1,1,1,5,5")
    refused(*CONVERT, "--overwrite")
    Path("out").rename("moved")
    assert contents("moved/train.json") == BOXES


def test_pets(mmvid, real_data):
    folder, split = real_data / "pets09", ["--train-frames", "0:550", "--val-frames", "600:795"]
    mmvid(
        "convert", "mot", folder / "gt.txt", "--video", folder / "video.avi", "--out", "out", *split
    )
    frames = [int(line.split(",")[0]) - 1 for line in (folder / "gt.txt").read_text().split()]
    for name, wanted in dict(train=range(550), val=range(600, 795)).items():
        table = read_annotations(f"out/{name}.json")
        assert (table.frames + wanted[0]).tolist() == sorted(f for f in frames if f in wanted)


@pytest.mark.parametrize(
    ("name", "frames", "counts"), [("mot15", 71, (359, 0)), ("mot16", 900, (9174, 306))]
)
def test_real_motchallenge_tables(mmvid, real_data, name, frames, counts):
    write_video("clip.mov", grey_frames(1) * frames)
    mmvid("convert", "mot", real_data / "exports" / name, "--video", "clip.mov", "--out", "out")
    table = read_annotations("out/train.json")
    assert (
        table.classes == ("pedestrian",) and ((~table.ignored).sum(), table.ignored.sum()) == counts
    )
