"""Many videos, bad files, stops and reruns."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest
from filelock import FileLock

from mmvid_plugin.video.inputs import find_inputs
from mmvid_plugin.video.ranks import Rank
from mmvid_plugin.video.reading import VideoFile, open_frames
from mmvid_plugin.video.run_state import RunState
from mmvid_plugin.video.writer import VideoWriter

from ..helpers import ROOT, TINY_SSD, read_jsonl, run_command, write_text
from .films import listing, number_of, numbered, write_film

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}


def test_a_bad_file_is_named_and_a_rerun_does_only_what_is_left(mmvid, reader, capsys):
    write_film("clips/a.mp4", [1, 2])
    write_text("clips/b.mp4", "broken")
    write_film("clips/c.mkv", [5, 6])
    write_text("clips/notes.txt", "mine")
    assert run_command(["infer", "clips", "--out", "out"]) == 1
    errors = capsys.readouterr().err
    assert "skipped notes.txt" in errors and "clips/b.mp4 is not a readable video" in errors
    assert "1 of 3 videos failed" in errors and listing("out") == ["a", "c"]

    write_film("clips/b.mp4", [3, 4])
    write_film("clips/c.mkv", [7, 8])
    Path("clips/a.mp4").touch()
    assert "earlier run" in mmvid("infer", "clips", "--out", "out").out
    assert reader.seen == [1, 2, 5, 6, 3, 4, 7, 8]
    printed = mmvid("infer", "clips", "--out", "out", "--score-thr", 0.85)
    assert "will replace the earlier results in out/a" in printed.err
    assert reader.seen[8:] == [1, 2, 3, 4, 7, 8]


def test_each_video_gets_a_name_of_its_own(mmvid, reader, refused):
    for name in ("x/day1/a.mp4", "x/day2/a.mp4", "x/day2/b.mp4", "x/day2/B.mkv", "x/[c].mp4"):
        write_film(name, [1])
    for _ in range(2):  # the second run does not take the first one's videos for sources
        mmvid("infer", "x/**/*.m*", "x/[c].mp4", "--out", "x/out")
        assert listing("x/out") == ["B.mkv", "[c]", "b.mp4", "day1_a", "day2_a"]
    assert "no video matches" in refused("infer", "x/*.avi")
    inputs, _ = find_inputs(["rtsp://127.0.0.1:1/live", "rtsp://127.0.0.1:2/live", "0"])
    assert [item.name for item in inputs] == ["live", "live_2", "camera_0"]


@pytest.mark.parametrize("command", ["infer", "infer --seq-nms", "track", "track --live"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_goes_on_and_ends_the_same(mmvid, reader, command, stop):
    arguments = [*command.split(), write_film("a.mp4", range(0, 240, 3)), "--start", "0.2"]
    mmvid(*arguments, "--out", "whole")
    all_seen, reader.seen = reader.seen, []

    reader.before_each = lambda number: number > 200 and os.kill(os.getpid(), stop)
    assert run_command([*arguments, "--out", "out"]) == 128 + stop
    assert all("partial" in name and name[0] != "." for name in listing("out"))
    partial = read_jsonl("out/detections.partial.jsonl")
    if "--seq-nms" not in command:
        assert partial == read_jsonl("whole/detections.jsonl")[: len(partial)]
        assert open_frames("out/video.partial.mp4").count() == len(partial) > 10
    with Path("out/detections.partial.jsonl").open("a") as file:
        file.write('{"frame":99,"ti')  # as SIGKILL may leave it

    reader.before_each = lambda number: None
    assert "resumed" in mmvid(*arguments, "--out", "out").out
    assert reader.seen == all_seen and listing("out") == listing("whole")
    assert read_jsonl("out/detections.jsonl") == read_jsonl("whole/detections.jsonl")
    assert open_frames("out/video.mp4").count() == 78


def test_partial_results_of_other_settings_are_not_continued(mmvid, reader):
    reader.before_each = lambda number: number == 5 and os.kill(os.getpid(), signal.SIGTERM)
    run_command(["infer", write_film("a.mp4", range(8)), "--out", "out"])
    reader.before_each = lambda number: None
    assert "starting over" in mmvid("infer", "a.mp4", "--out", "out", "--classes", "bus").err
    assert [len(line["detections"]) for line in read_jsonl("out/detections.jsonl")] == [1] * 8


def test_two_runs_do_not_share_a_folder(refused, reader):
    with FileLock("out/.mmvid/detections.lock"):
        assert "another run" in refused("infer", write_film("a.mp4", [1]), "--out", "out")


def test_progress_lines_without_a_terminal(mmvid, reader, monkeypatch):
    monkeypatch.setattr("mmvid_plugin.utils.progress.SECONDS_BETWEEN_LINES", 0)
    assert "a.mp4: 2 of 4 (50%)" in mmvid("infer", write_film("a.mp4", range(4))).err


def test_ranks_get_equal_work():
    for name, size in dict(a=90, b=30, c=30, d=30).items():
        write_text(f"clips/{name}.mp4", "x" * size)
    inputs, _ = find_inputs(["clips"])
    shares = [[item.name for item in Rank(i, 2, i).share(inputs)] for i in (0, 1)]
    assert sorted(shares) == [["a"], ["b", "c", "d"]]


def test_sigkill_and_then_torchrun_with_a_bad_file(mmvid, ssd_run):
    write_film("clips/a.mp4", range(120))
    write_text("clips/b.mp4", "broken")
    write_film("clips/c.mp4", range(3))
    flags = ["--config", TINY_SSD, "--checkpoint", str(ssd_run), "--score-thr", "0.05"]
    mmvid("infer", "clips/a.mp4", *flags, "--out", "whole", "--no-video")
    command = ["-m", "mmvid_plugin", "infer", "clips", *flags, "--out", "out"]

    partial = Path("out/a/detections.partial.jsonl")
    with subprocess.Popen([sys.executable, *command], env=ENVIRONMENT) as process:
        while process.poll() is None and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.002)
        process.kill()
    assert "detections.jsonl" not in listing("out/a")

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    run = subprocess.run(
        [*torchrun, *command], env=ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert run.returncode and "1 of 3 videos failed or lack frames: clips/b.mp4" in run.stderr
    assert run.stdout.count("120 frames") == run.stdout.count("resumed") == 1
    assert listing("out/a") == listing("out/c") == ["detections.jsonl", "video.mp4"]
    for ours, whole in zip(
        *map(read_jsonl, ("out/a/detections.jsonl", "whole/detections.jsonl")), strict=True
    ):
        assert [d["score"] for d in ours["detections"]] == pytest.approx(
            [d["score"] for d in whole["detections"]], abs=1e-4
        )


STOPPED_PROGRAM = """
import os, signal, sys, time
from pathlib import Path
from mmvid_plugin import cli
from mmvid_plugin.utils.outputs import output_file

def in_numba():
    import numba, numpy as np
    kernel = numba.njit(lambda x: (np.sort(x), np.sort(x)))
    kernel(np.ones(1))
    values = np.random.rand(1_000_000)
    print(flush=True)
    while True:
        kernel(values)

def in_a_finaliser():
    class Slow:
        def __del__(self):
            print(flush=True)
            time.sleep(60)
    Slow()
    while True:
        time.sleep(0.01)

def with_workers():
    from torch.utils.data import DataLoader
    for i, _ in enumerate(DataLoader(range(10**9), num_workers=2)):
        i == 4 and print(flush=True)

def run(args):
    with output_file("result.txt", "text") as path:
        path.write_text("half")
        globals()[sys.argv[1]]()

cli.inference.run = run
sys.exit(cli.main(["infer", "clip.mp4"]))
"""


@pytest.mark.parametrize(
    ("place", "stop"),
    [
        ("in_numba", signal.SIGINT),
        ("in_a_finaliser", signal.SIGTERM),
        ("with_workers", signal.SIGTERM),
    ],
)
def test_a_signal_leaves_no_file_and_no_traceback(place, stop):
    with subprocess.Popen(
        [sys.executable, "-c", STOPPED_PROGRAM, place],
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(0.05)
        os.killpg(process.pid, stop)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + stop and "Traceback" not in errors and not listing(".")


def test_a_video_in_fragments_plays_before_it_is_closed():
    with closing(
        VideoWriter(Path("a.mp4"), Fraction(25), Fraction(1), in_fragments=True)
    ) as writer:
        for number in range(150):
            writer.write(numbered(number), number / 25)
        seen = [number_of(frame.image) for frame in VideoFile(Path("a.mp4"), strict=False)]
    assert len(seen) >= 75 and seen == list(range(len(seen)))


def test_a_killed_recording_is_kept_and_no_staging_folder_stays():
    state = RunState(Path("out"), identity=None)
    with state.locked():
        state.begin(is_live=True)
        state.lines.write_text("recorded")
        state.mark(write_text("out/.mmvid-1234/new/video.mp4", "half").parent)
    with state.locked():
        assert state.begin(is_live=True) == 0
    assert listing("out") == ["detections.partial.1.jsonl"]
    assert Path("out/detections.partial.1.jsonl").read_text() == "recorded"
