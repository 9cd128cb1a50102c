import subprocess
import sys

import pytest

from mmvid_plugin.cli import main
from mmvid_plugin.video.drawing import color
from mmvid_plugin.video.reading import read_image

from ..helpers import cocovid, load, save, write_frames, write_text


def test_a_sound_folder(mmvid, shapes):
    printed = mmvid("check", shapes).out
    boxes = load(shapes / "train.json")["annotations"]
    tracks = len({box["instance_id"] for box in boxes})
    assert f"4 videos, 24 frames (24 labelled), {len(boxes)} boxes, {tracks} tracks" in printed
    assert "% fast" in printed and printed.endswith("Problems: 0\n")
    sheet = read_image("train_sheet.jpg").astype(int)
    assert (abs(sheet - color(boxes[0]["category_id"] - 1)).max(2) < 20).sum() > 200


def test_each_problem_is_listed_with_its_frame(capsys):
    box = (5, 5, 9, 9)
    frames = [
        [("cat", 1, box), ("cat", 2, (5, 5, 0, 9))],
        [("dog", 1, box), ("dog", 3, (70, 5, 9, 9))],
        [("dog", 4, box), ("dog", 4, box)],
        [],
        [],
    ]
    content = cocovid([frames])
    for image in content["images"][1:]:
        image.update(width=64, height=48)
    write_frames("v1/{}.png", range(3))
    write_text("v1/3.png", "text")
    assert main(["check", save(content)]) == 1
    found = [
        line.split(": ", 1)[1] for line in capsys.readouterr().out.splitlines() if "(frame" in line
    ]
    assert sorted(found) == [
        "v1/0.png (frame 0): an inverted or empty box",
        "v1/0.png (frame 0): the image is 64x48, not 100x80",
        "v1/1.png (frame 1): a box wholly outside the image",
        "v1/1.png (frame 1): track 1 changes class to dog",
        "v1/2.png (frame 2): the same box twice",
        "v1/2.png (frame 2): track 4 has two boxes",
        "v1/3.png (frame 3): damaged, or not an image",
        "v1/4.png (frame 4): no such file in .",
    ]


@pytest.mark.parametrize(
    "command",
    [
        ["check", "{}/val.json"],
        ["eval", "{}/val.json", "none.json"],
        ["convert", "cocovid", "{}", "--out", "out"],
        ["seq-nms", "{}", "none.json", "--out", "paths.json"],
        ["zoo", "list"],
    ],
)
def test_light_commands_do_not_import_torch(shapes, command):
    save([], "none.json")
    code = (
        "import sys; from mmvid_plugin.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, *(word.format(shapes) for word in command)], check=True
    )
