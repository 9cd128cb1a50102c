import json
import zipfile
from pathlib import Path

import pytest

from mmvid_plugin.utils import limits

from ..helpers import cocovid, save, voc_xml, write_text
from .samples import CLIP, OUT, box, coco, mot_rows, save_cvat, save_frames, save_yolo, track


def pack(folder="in", wrapper="test export/"):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            name = file.relative_to(folder)
            archive.write(file, f"{wrapper}{name}")
            archive.writestr(f"__MACOSX/{wrapper}{name.with_name('._' + name.name)}", b"\0\5\x16")
    return "a.zip"


LABELS = dict(
    cvat=("annotations.xml", None, "images/frame_{:06d}.PNG"),
    mot=("gt/gt.txt", mot_rows({1: 1}), "img1/{}.jpg"),
    visdrone=("annotations/a.txt", mot_rows({1: 1}, "1,4,0,0"), "sequences/a/{}.jpg"),
    voc=("Annotations/1.xml", voc_xml(("car", 1, 1, 9, 9, "")), "JPEGImages/{}.jpg"),
    yolo=("labels/1.txt", "0 0.09375 .5 0.15625 .2", "images/{}.jpg"),
    coco=("annotations/a.json", json.dumps(coco({1: "1.jpg"})), "images/{}.jpg"),
    ilsvrc=(
        "Annotations/VID/train/a/1.xml",
        voc_xml(("n02958343", 1, 1, 9, 9, "")),
        "Data/VID/train/a/{}.JPEG",
    ),
    ytvis=(
        "train.json",
        '{"categories": [{"id": 1, "name": "a"}], "videos": [{"id": 1, "file_names": ["v/1.jpg"]}],'
        '"annotations": [{"video_id": 1, "category_id": 1, "bboxes": [[1, 1, 5, 5]]}]}',
        "JPEGImages/v/{}.jpg",
    ),
)


@pytest.mark.parametrize("format", LABELS)
def test_a_zip_made_on_a_mac(mmvid, drawn_on, format):
    name, text, frames = LABELS[format]
    write_text(f"in/{name}", text) if text else save_cvat(track(box(1)))
    save_frames(f"in/{frames}", [1])
    # The name of VisDrone's folder gives its split. That of any other wrapper does not.
    archive = pack(wrapper="VisDrone-train/") if format == "visdrone" else pack()
    assert ".mmvid" not in mmvid("convert", format, archive, *OUT).err
    Path("out").rename("moved")
    assert drawn_on("moved/train.json") == [1]


def test_messages_name_the_users_zip(refused, clip):
    write_text("in/gt/gt.txt", mot_rows({50: 1}))
    message = refused("convert", "mot", pack(), *CLIP)
    assert "error: a.zip/test export/gt/gt.txt, line 1" in message


def test_a_zip_that_unpacks_to_too_much(refused, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_ZIP_BYTES", 1000)
    write_text("in/gt.txt", "\n" * 10**6)
    assert "bytes when unpacked; the limit is" in refused("convert", "mot", pack(), *OUT)


@pytest.mark.parametrize("opening", ['{"info":', '[{"extra":', '{"a": NaN, "b":'])
def test_deep_json(refused, opening):
    write_text(
        "deep.json", opening + "[" * 2_000_000 + "]" * 2_000_000 + "}" + "]" * (opening[0] == "[")
    )
    commands = [["check"], ["convert", "coco", *OUT], ["convert", "ytvis", *OUT]]
    for command in commands if opening[0] == "{" else [["eval", save(cocovid([[[]]]))]]:
        assert "nested too deeply" in refused(*command, "deep.json")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (track(box(0), box(10**9)), "there is no frame 1000000000"),
        (track(box(0), box(10**9, outside=1)), "the limits are 0 and 10,000,000"),
        ("<a>" * 5000 + "</a>" * 5000, "nested too deeply"),
    ],
    ids=["key frame", "outside", "nesting"],
)
def test_cvat_past_a_limit(refused, clip, body, message):
    assert message in refused("convert", "cvat", save_cvat(body), *CLIP)


@pytest.mark.parametrize(
    ("format", "name", "text", "times", "message"),
    [
        ("mot", "gt.txt", "\n", limits.ROWS + 1, "rows; the limit is 5,000,000"),
        ("mot", "gt.txt", mot_rows({1: 1}), 10_001, "10,001 boxes in a frame"),
        ("mot", "gt.txt", "1,", 600_000, "characters in a line"),
        ("yolo", "0.txt", "0 .5 .5 .1 .1\n", 20_000, "the limit is 10,000"),
        ("yolo", "data.yaml", "[", 5000, "no readable list"),
        ("voc", "0.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', 1, "entities"),
    ],
)
def test_text_past_a_limit(refused, clip, format, name, text, times, message):
    save_yolo("in/{}.txt", [1])
    write_text(f"in/{name}", text * times)
    assert message in refused("convert", format, "in", *CLIP)
