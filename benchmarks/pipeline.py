"""Time the wait for `mmvid track`'s first result, and decoding's share of its time on 4K video.

python benchmarks/pipeline.py VIDEO
"""

import argparse
import statistics
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from harness import processor, run_process

from mmvid_plugin.video.video_file import VideoFile

TRACK = [sys.executable, "-m", "mmvid_plugin", "track"]
REPEATS, FRAMES_4K = 3, 90


def first_result(video: Path, out: Path) -> float:
    """Seconds from the start of the process until its first line of detections is on disk."""
    lines, began = out / "detections.partial.jsonl", time.perf_counter()
    with subprocess.Popen([*TRACK, video, "--out", out], stdout=subprocess.DEVNULL) as process:
        while not (lines.exists() and lines.stat().st_size):
            if process.poll() is not None:
                raise SystemExit("mmvid track ended before a first result was seen")
            time.sleep(0.01)
        return time.perf_counter() - began


def enlarge(video: Path, path: Path) -> Path:
    """The video's first frames at 3840x2160, in H.264 at 40 Mbit/s, as a phone records it."""
    with av.open(str(video)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream("libx264", 30, options=dict(preset="veryfast", b="40M"))
        stream.codec_context.width, stream.codec_context.height = 3840, 2160
        for frame in islice(source.decode(video=0), FRAMES_4K):
            image = frame.to_ndarray(format="bgr24")
            target.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        target.mux(stream.encode(None))
    return path


def decoding(video: Path) -> float:
    began = time.perf_counter()
    for _ in VideoFile(video):
        pass
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="a clip of a few seconds")
    video = parser.parse_args().video
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        waits = [first_result(video, folder / str(i)) for i in range(REPEATS + 1)][1:]
        print(f"On {processor()}\nFirst result, once cached: {statistics.median(waits):.1f} s")
        large = enlarge(video, folder / "4k.mp4")
        print(f"4K, decoding to BGR alone: {decoding(large):.1f} s")
        for name, flags in (("track", []), ("track --no-video", ["--no-video"])):
            measured = run_process([*TRACK, large, *flags, "--out", folder / name])[1]
            print(f"4K, mmvid {name}: {measured}")


if __name__ == "__main__":
    main()
