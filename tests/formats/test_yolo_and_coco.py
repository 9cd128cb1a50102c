"""YOLO, VOC and COCO as Ultralytics, CVAT and Roboflow write them."""

import json

import pytest

from mmvid_plugin.data.annotations import read_annotations

from ..helpers import load, voc_xml, write_text
from .samples import CLIP, OUT, coco, labeled_frames, save_frames, save_yolo

YOLO, NAMES = ["convert", "yolo", "in"], "names:\n  0: car\n"


def save_subset(name, numbers, stem="frame_{:06d}"):
    save_frames(f"in/images/{name}/{stem}.png", numbers)
    save_yolo(f"in/labels/{name}/{stem}.txt", numbers)


def listing(folder, numbers):
    return "".join(f"{folder}/frame_{n:06d}.png\n" for n in numbers)


@pytest.mark.parametrize("source", ["in", "in/cars.yaml", "in/labels"])
@pytest.mark.parametrize("val", ["images/held", "[/content/cars/images/held]", r"C:\d\images\held"])
def test_a_yaml_of_any_name_gives_names_and_splits(mmvid, drawn_on, source, val):
    save_subset("test_track", range(4))
    save_subset("held", range(4, 8))
    write_text("in/cars.yaml", f"path: ../cars\ntrain: images/test_track\nval: {val}\n{NAMES}")
    write_text("in/args.yaml", "epochs: 3")
    mmvid("convert", "yolo", source, *OUT)
    assert (drawn_on(), drawn_on("out/val.json")) == ([0, 1, 2, 3], [4, 5, 6, 7])
    assert read_annotations("out/val.json").classes == ("car",)


@pytest.mark.parametrize("folders", [("Train", "Validation"), ("all", "all")])
def test_lists_give_the_splits(mmvid, drawn_on, folders):
    write_text("in/data.yaml", NAMES)
    for name, folder, numbers in zip(
        ("Train", "Validation"), folders, ([0, 1], [2, 3]), strict=True
    ):
        save_subset(folder, numbers)
        write_text(f"in/{name}.txt", listing(f"data/images/{folder}", numbers))
    mmvid(*YOLO, *OUT)
    assert (drawn_on(), drawn_on("out/val.json")) == ([0, 1], [2, 3])


@pytest.mark.parametrize(
    ("labels", "images"), [("labels/train", "images/train"), ("obj_train_data",) * 2]
)
def test_cvats_list_says_which_frames_of_a_video_are_labelled(
    mmvid, clip, drawn_on, labels, images
):
    save_yolo(f"in/{labels}/frame_{{:06d}}.txt", [6])
    write_text("in/train.txt", listing(f"data/{images}", [4, 6, 8, 12]))
    mmvid(*YOLO, *CLIP)
    assert drawn_on() == [6] and labeled_frames() == [4, 6, 8, 12]


SQUARE, BOX = "0 .25 .25 .5 .25 .5 .5 .25 .5", "0 .375 .375 .25 .25"


@pytest.mark.parametrize(
    ("rows", "tracks"),
    [
        ([BOX + " 3", BOX], [1, -1]),
        ([BOX + " 0.9", BOX + " 1"], [-1, -1]),
        ([BOX + " 0.9 1", BOX + " 1 2", BOX + " 1"], [1, 2, -1]),
        (["0 .25 .25 .5 .25 .5 .5", SQUARE, BOX], [-1, -1, -1]),
        ([SQUARE + " 7", SQUARE + " 0.5", SQUARE + " 0.5 7"], [1, -1, 1]),
        ([BOX + " .3 .3 2 0 0 0", BOX + " .9 .9 1 .4 .4 2 5"], [-1, 1]),
        ([BOX + " .1 .1 .93" * 17], [-1]),
    ],
)
def test_rows_with_ids_scores_polygons_and_poses(mmvid, contents, rows, tracks):
    save_frames("in/{}.png", [0])
    write_text("in/0.txt", "\n".join(rows))
    mmvid(*YOLO, *OUT)
    assert contents() == [(0, "class_0", track, (16, 12, 32, 24)) for track in tracks]


def test_a_yaml_gives_the_shape_of_poses(mmvid, contents):
    save_frames("in/{}.png", [0])
    write_text("in/0.txt", BOX + " .1 .1 .9 .9")
    write_text("in/pose.yml", NAMES + "kpt_shape: [2, 2]")
    mmvid(*YOLO, *OUT)
    assert contents() == [(0, "car", -1, (16, 12, 32, 24))]


def test_a_yaml_with_a_fault_is_not_passed_over(refused):
    save_subset("a", [0])
    write_text("in/cars.yaml", "val: images/a\nnames:\n\t0: car")
    assert "cars.yaml has no readable" in refused(*YOLO, *OUT)


def test_no_image_vanishes(mmvid, drawn_on):
    save_subset("x", range(4), "train.{}")
    save_frames("in/images/x/background_{}.png", [9])
    save_frames("in/images/y/{}.png", [9])
    printed = mmvid(*YOLO, *OUT)
    assert "2 videos, 5 frames" in printed.out and "left out 1 images" in printed.err
    assert drawn_on() == [0, 1, 2, 3] and len(labeled_frames()) == 5


def test_names_do_not_come_from_an_unrelated_file(mmvid):
    save_subset("x", [0])
    write_text("labels.txt", "invoice")
    mmvid("convert", "yolo", "in/labels", *OUT)
    assert read_annotations("out/train.json").classes == ("class_0",)


def test_each_data_set_in_a_folder_has_its_own_names(mmvid, contents):
    for name in ("ant", "bee"):
        save_frames(f"in/{name}/images/{{}}.png", [0])
        save_yolo(f"in/{name}/labels/{{}}.txt", [0])
        write_text(f"in/{name}/data.yaml", f"names: [{name}]")
    mmvid(*YOLO, *OUT)
    assert [row[1] for row in contents()] == ["ant", "bee"]


def test_roboflow_yolo(mmvid, refused, clip, drawn_on):
    def save(split, n, hash):
        name = f"clip_mp4-{n:04d}_jpg.rf.{hash}"
        save_frames(f"in/{split}/images/{name}.jpg", [n])
        save_yolo(f"in/{split}/labels/{name}.txt", [n])

    for n in range(7):
        save("train" if n < 5 else "valid", n, f"{97 - 13 * n}ab{n % 2}")
    write_text("in/data.yaml", "train: ../train/images\nval: ../valid/images\nnames: ['car']")
    write_text("in/README.roboflow.txt", "hello")
    assert "train.json: 1 video, 5 frames" in mmvid(*YOLO, *OUT).out
    assert (drawn_on(), drawn_on("out/val.json")) == ([0, 1, 2, 3, 4], [5, 6])
    assert "frames that it sampled" in refused(*YOLO, *CLIP, "--overwrite")
    save("train", 0, "f00")  # an augmented copy
    assert "train.json: 6 videos, 6 frames" in mmvid(*YOLO, *OUT, "--overwrite").out


def test_roboflows_copies_of_a_picture_stay_in_one_split(mmvid, drawn_on):
    for n in range(6):
        for hash in ("a1", "b2", "c3"):
            save_frames(f"in/train/images/clip_mp4-{n}_jpg.rf.{hash}.jpg", [n])
            save_yolo(f"in/train/labels/clip_mp4-{n}_jpg.rf.{hash}.txt", [n])
    write_text("in/data.yaml", "train: ../train/images\nnames: ['car']")
    mmvid(*YOLO, *OUT, "--val-fraction", "0.5")
    train, val = drawn_on(), drawn_on("out/val.json")
    assert len(train) == len(val) == 9 and not set(train) & set(val)


def test_vocs_image_sets_give_the_splits(mmvid, drawn_on):
    save_frames("in/JPEGImages/{}.jpg", range(4))
    for n in range(4):
        write_text(f"in/Annotations/{n}.xml", voc_xml(("car", n, 1, 20, 9, "")))
    write_text("in/ImageSets/Main/val.txt", "2\n3\n")
    write_text("in/ImageSets/Main/car_val.txt", "0 1\n")
    mmvid("convert", "voc", "in", *OUT)
    assert (drawn_on(), drawn_on("out/val.json")) == ([0, 1], [2, 3])


@pytest.mark.parametrize("source", ["in", "in/annotations/instances_default.json"])
@pytest.mark.parametrize("flags", [OUT, CLIP])
def test_cvats_coco(mmvid, clip, drawn_on, source, flags):
    save_frames("in/images/default/frame_{:06d}.png", [3, 5, 7])
    content = coco({n: f"frame_{n:06d}.png" for n in (7, 3, 5)}, track_id=0)
    write_text("in/annotations/instances_default.json", json.dumps(content))
    printed = mmvid("convert", "cocovid", source, *flags).out
    assert "1 video," in printed and "3 boxes, 1 track" in printed
    assert drawn_on() == [3, 5, 7] and len(labeled_frames()) == 3


@pytest.mark.parametrize("parent", ["cars", "car"])
def test_roboflows_coco(mmvid, drawn_on, parent):
    classes = [dict(id=0, name=parent, supercategory="none")]
    classes += [dict(id=1, name="car", supercategory=parent)]
    for split, numbers in dict(train=[0, 1], valid=[2]).items():
        save_frames(f"in/{split}/a_mp4-{{}}_jpg.rf.9f.jpg", numbers)
        content = coco({n: f"a_mp4-{n}_jpg.rf.9f.jpg" for n in numbers}, classes)
        write_text(f"in/{split}/_annotations.coco.json", json.dumps(content))
    assert "train.json: 1 video," in mmvid("convert", "coco", "in", *OUT).out
    assert (drawn_on(), drawn_on("out/val.json")) == ([0, 1], [2])
    assert load("out/train.json")["categories"] == [dict(id=1, name="car")]


def test_numbered_photographs_stay_stills(mmvid):
    save_frames("in/{:012d}.jpg", [1, 2])
    write_text("in/a.json", json.dumps(coco({n: f"{n:012d}.jpg" for n in (1, 2)})))
    assert "2 videos" in mmvid("convert", "coco", "in/a.json", *OUT).out


def test_a_part_of_a_video_keeps_its_place(mmvid, clip, drawn_on):
    write_text("a.json", json.dumps(coco({n: f"frame_{n:06d}.png" for n in (3, 15)}, track_id=0)))
    mmvid("convert", "coco", "a.json", "--video", "clip.mov", "--val-frames", "10:", "--out", "d")
    mmvid("convert", "coco", "d", *CLIP)
    assert (drawn_on(), drawn_on("out/val.json")) == ([3], [15])
