"""A data folder replaces only itself, and moves freely. So do those that mmvid 0.1 wrote."""

import json
import shutil
from pathlib import Path

import pytest

from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.data.formats.data_folder import staged_folder, write_data_folder
from mmvid_plugin.demo.shapes import generate

from ..helpers import load, write_text
from .samples import CLIP, OUT, mot_rows, save_frames

AGAIN = ["convert", "mot", "gt.txt", *CLIP, "--overwrite"]


def as_version_1(folder):
    """It kept no records, and gave frames outside the folder by their absolute path alone."""
    shutil.rmtree(Path(folder, ".mmvid"))
    for file in Path(folder).glob("*.json"):
        content = load(file)
        info = content["info"]
        content["info"] = dict(frames_dir=info.get("absolute_frames_dir", info["frames_dir"]))
        file.write_text(json.dumps(content, separators=(",", ":")))


@pytest.fixture
def labels(clip):
    return write_text("gt.txt", mot_rows({2: 1, 19: 18}))


def test_the_source_video_in_a_frames_folder_stays(mmvid, labels, drawn_on):
    video = Path(shutil.move("clip.mov", write_text("out/frames/clip.mov", "")))
    before = video.read_bytes()
    for _ in range(2):
        mmvid("convert", "mot", labels, "--video", video, *OUT, "--overwrite")
    assert video.read_bytes() == before and drawn_on() == [1, 18]
    assert [path.name for path in sorted(Path("out").glob("frames*"))] == ["frames", "frames-2"]


def test_a_zip_in_a_source_folder_stays(mmvid, drawn_on):
    write_text("in/gt/gt.txt", mot_rows({1: 1}))
    save_frames("in/img1/{}.jpg", [1])
    archive = shutil.make_archive("out/source/export", "zip", "in")
    for _ in range(2):
        mmvid("convert", "mot", archive, *OUT, "--overwrite")
    assert Path(archive).is_file() and drawn_on() == [1]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    "own", [None, "frames/notes.txt", "frames/clip.mov/000099.jpg", "stills.json"]
)
def test_overwrite_replaces_a_conversion_but_no_users_file(mmvid, labels, drawn_on, old, own):
    mmvid(*AGAIN, "--val-frames", "10:", "--train-frames", ":5")
    if old:
        as_version_1("out")
    if own:
        write_text(f"out/{own}", "mine")
    mmvid(*AGAIN)
    assert drawn_on() == [1, 18] and not Path("out/val.json").exists()
    assert Path("out", own).read_text() == "mine" if own else not Path("out/frames-2").exists()


@pytest.mark.parametrize("old", [False, True])
def test_a_users_frames_in_the_data_folder_stay(mmvid, labels, old):
    save_frames("out/frames/clip.mov/{:06d}.jpg", range(20))
    mmvid("convert", "mot", labels, "--video", "out/frames/clip.mov", *OUT)
    if old:
        as_version_1("out")
    frame = write_text("out/frames/clip.mov/000000.jpg", "mine")
    mmvid(*AGAIN)
    assert frame.read_text() == "mine"


@pytest.mark.parametrize("old", [False, True])
def test_edited_labels_stay(mmvid, refused, labels, old):
    mmvid(*AGAIN)
    if old:
        as_version_1("out")
    edited = write_text("out/train.json", json.dumps(load("out/train.json"), indent=1)).read_text()
    assert "move it" in refused(*AGAIN) and Path("out/train.json").read_text() == edited


def test_a_data_folder_is_not_converted_into_itself(mmvid, refused, labels, drawn_on):
    mmvid(*AGAIN)
    message = refused("convert", "cocovid", "out", *OUT, "--overwrite", "--val-frames", "9:")
    assert "is an input too" in message and drawn_on() == [1, 18]


def test_the_demos_data_and_the_sheets_can_be_written_again(mmvid, refused):
    for run in range(3):
        with staged_folder(Path("out"), overwrite=True) as staging:
            write_data_folder(generate(staging / "frames", train=1, val=1, frames=2), staging)
        mmvid("check", "out")
        if run == 0:
            as_version_1("out")
            shutil.rmtree(".mmvid")
    shutil.rmtree(".mmvid")
    save_frames("val_sheet.jpg", [25])
    assert "mmvid did not write it" in refused("check", "out")


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.parametrize(
    ("frames", "carried", "found"),
    [
        ("p/data/mine", "p/data", "a/q/mine"),
        ("p/data", "p/data", "a/q"),
        ("p/shots/one", "p", "a/q/shots/one"),
        ("p", "p", "a/q"),
        ("p/shots/one", "p/data", "p/shots/one"),
        ("far/away", "p", "far/away"),
    ],
)
def test_a_data_folder_moves_and_copies(mmvid, drawn_on, old, carry, frames, carried, found):
    save_frames(frames + "/{}.jpg", [1, 2])
    write_text("gt.txt", mot_rows({2: 2}))
    mmvid("convert", "mot", "gt.txt", "--video", frames, "--out", "p/data")
    if old:
        as_version_1("p/data")
    Path("a").mkdir()
    carry(carried, "a/q")
    file = next(Path("a").rglob("train.json"))
    assert read_annotations(file).frames_dir.resolve() == Path(found).resolve()
    assert drawn_on(file) == [2]


@pytest.mark.parametrize("old", [False, True])
def test_another_projects_frames_of_the_same_names_are_not_taken(mmvid, drawn_on, old):
    save_frames("p/shots/{}.jpg", [1])
    write_text("q/shots/1.jpg", "another picture")
    write_text("gt.txt", mot_rows({1: 1}))
    mmvid("convert", "mot", "gt.txt", "--video", "p/shots", "--out", "p/data")
    if old:
        as_version_1("p/data")
    shutil.move("p/data", "q/data")
    assert drawn_on("q/data/train.json") == [1]
