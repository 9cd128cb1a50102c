import json
import re
from pathlib import Path

import numpy as np
import pytest

from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.evaluation.detections import Detections
from mmvid_plugin.reports.compare import frame_quality

from ..helpers import TINY_SELSA, TINY_SSD, cocovid, save, write_text


def test_each_row_is_what_test_and_eval_give(mmvid, shapes, selsa_run):
    mmvid("compare", TINY_SELSA, selsa_run, "--data", shapes, "--out", "report")
    page = Path("report/index.html").read_text()
    rows = dict(re.findall(r"</svg> ([\w +,-]+)</th><td[^>]*>([\d.]+)<", page))
    expected = {}
    for name, flags in {"still": ["--still"], "live": ["--live"], "whole video": []}.items():
        mmvid("test", TINY_SELSA, selsa_run, "--data", shapes, "--out", "found.json", *flags)
        mmvid("seq-nms", shapes / "val.json", "found.json", "--out", "linked.json")
        for row, file in ((name, "found.json"), (f"{name} + Seq-NMS", "linked.json")):
            score = json.loads(mmvid("eval", shapes / "val.json", file, "--json").out)["mAP"]
            expected[row] = f"{100 * score:.1f}"
    tracked = {
        "track, live": ["--live"],
        "track": [],
        "track, skipping frames": ["--every", "auto"],
    }
    for row, flags in tracked.items():
        mmvid("test", selsa_run, "--data", shapes, "--out", "found.json", "--track", *flags)
        score = json.loads(mmvid("eval", shapes / "val.json", "found.json", "--json").out)["mAP"]
        expected[row] = f"{100 * score:.1f}"
    assert rows == expected
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"} and "<img" in page


def test_users_text_stays_text(mmvid, shapes, ssd_run):
    Path("<script>").mkdir()
    content = json.loads((shapes / "val.json").read_text())
    save(dict(content, info=dict(frames_dir=str(shapes / "frames"))), "<script>/val.json")
    printed = mmvid("compare", TINY_SSD, ssd_run, "--data", "<script>", "--out", "report").out
    page = Path("report/index.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "\nlive" not in printed


def test_a_frames_quality():
    table = read_annotations(save(cocovid([[[("cat", 1, (0, 0, 40, 40))], []]])))
    boxes, scores = np.tile([0.0, 0, 40, 40], (3, 1)), np.array([0.9, 0.2, 0.4])
    found = Detections(np.array([0, 0, 1]), np.zeros(3, int), boxes, scores)
    assert frame_quality(table, found, "ilsvrc") == pytest.approx([0.7, -0.4])


def test_only_mmvids_own_page_is_replaced(mmvid, refused, shapes, ssd_run):
    command = ("compare", ssd_run, "--data", shapes, "--out", "site")
    page = write_text("site/index.html", "mine")
    assert "did not write" in refused(*command) and page.read_text() == "mine"
    page.write_text("<p>Frames are ranked by the change in the summed scores</p>")  # as 0.1 wrote
    mmvid(*command)
    assert "Precision and recall" in page.read_text()
