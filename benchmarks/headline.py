"""Time `mmvid track` against the usual loop, from video file to video file, and score both.

python benchmarks/headline.py FOLDER [FOLDER ...]

Each folder has its clips in videos/ and their labels in val.json. The peer is usual_loop.py, which
needs `pip install ".[benchmarks]"`. For each clip the two sides take turns, each in a new process.
"""

import argparse
import os
import shutil
import sys
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from harness import processor, run_process

from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.evaluation import average_precision as ap
from mmvid_plugin.evaluation.detections import read_detections
from mmvid_plugin.evaluation.identity import evaluate_tracking
from mmvid_plugin.video.writer import VideoWriter

PEER = [sys.executable, Path(__file__).with_name("usual_loop.py")]
MMVID = [sys.executable, "-m", "mmvid_plugin"]


class Commands(NamedTuple):
    """Each side's command, without the video and the output folder."""

    ours: list
    peer: list


def compare_speed(name: str, videos: list[Path], commands: Commands, out: Path) -> None:
    """Print two rows: a command for each clip, and one command against the peer's loops alone."""
    ours = peer = peer_loops = 0.0
    for video in videos:
        printed, measured = run_process([*commands.peer, video, out / "peer" / video.stem])
        peer, peer_loops = peer + measured.median, peer_loops + float(printed.split()[-1])
        ours += run_process([*commands.ours, video, "--out", out / "ours" / video.stem])[1].median
    print_row(f"{name}, a process for each clip", ours, peer)
    if len(videos) > 1:
        together = run_process([*commands.ours, *videos, "--out", out / "together"])[1].median
        print_row(f"{name}, one command, against the peer without its starts", together, peer_loops)


def print_row(name: str, ours: float, peer: float) -> None:
    print(f"| {name} | {ours:.1f} s | {peer:.1f} s | {peer / ours:.1f}x |", flush=True)


def accuracy_rows(folder: Path, out: Path) -> list[str]:
    """HOTA is given for a set of one class, in which every object is labelled."""
    table, rows = read_annotations(folder / "val.json"), []
    for file in (out / "peer").glob("*/untracked.jsonl"):
        (target := out / "untracked" / file.parent.name).mkdir(parents=True)
        shutil.copyfile(file, target / "detections.jsonl")
    for side in filter(Path.exists, (out / "ours", out / "peer", out / "untracked")):
        found = read_detections(side, table)
        scores = [ap.mean(ap.evaluate(table, found, "coco", iou).per_class) for iou in (0.5, 0.75)]
        cells = [f"{100 * score:.1f}" for score in scores] + [""]
        if found.tracks is not None and len(table.classes) == 1:
            cells[-1] = f"{100 * evaluate_tracking(table, found).HOTA:.1f}"
        rows.append(f"| {folder.name}, {side.name} | {' | '.join(cells)} |")
    return rows


def random_detr(folder: Path) -> Path:
    """DETR-R50 with random weights, which needs no download."""
    import transformers

    backbone = transformers.ResNetConfig(out_indices=[4])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return folder


def generated_clip(path: Path, frames: int) -> Path:
    """A camera that pans over a texture, at 854x480."""
    texture = np.random.default_rng(0).integers(256, size=(30, 120, 3), dtype=np.uint8)
    scene, writer = (
        cv2.resize(texture, (854 + frames, 480)),
        VideoWriter(path, Fraction(25), Fraction(1)),
    )
    for t in range(frames):
        writer.write(scene[:, t : t + 854].copy(), t / 25)
    writer.close()
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="of mmvid's side")
    parser.add_argument("--clips", type=int, help="take only the first clips of each folder")
    parser.add_argument(
        "--infer", action="store_true", help="compare `mmvid infer` with the peer's detector alone"
    )
    parser.add_argument(
        "--random-weights",
        type=int,
        metavar="FRAMES",
        help="time a generated clip of this length, with no download. Random weights find nothing "
        "for `--every auto` to go by, so every fifth frame is detected, its share on real clips.",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the outputs in a new folder")
    args = parser.parse_args()

    ours = [*MMVID, "infer", "--no-video"] if args.infer else [*MMVID, "track"]
    commands = Commands(
        [*ours, "--device", args.device, "--precision", args.precision],
        [*PEER, "--device", args.device, *["--detect-only"] * args.infer],
    )
    with TemporaryDirectory() as scratch:
        out, rows = args.keep or Path(scratch), []
        clip = generated_clip(Path(scratch, "generated.mp4"), args.random_weights or 2)
        if args.random_weights:
            os.environ["TORCH_HOME"] = scratch  # keeps this model out of the user's cache
            model = random_detr(Path(scratch, "detr"))
            commands.peer.extend(["--model", model])
            commands.ours.extend(["--model", model, *["--every", 5] * (not args.infer)])
        # This run is not timed. It fills the caches of the model, of numba and of the disk.
        run_process([*commands.ours, clip, "--end", 0.05, "--out", Path(scratch, "first")])

        print(f"On {processor()}, with --device {args.device}\n")
        print("| Clips | mmvid | Peer | Speed ratio |\n|---|---|---|---|")
        if args.random_weights:
            compare_speed("Generated", [clip], commands, out / "generated")
        for folder in args.folders:
            videos = sorted((folder / "videos").iterdir())
            compare_speed(folder.name, videos[: args.clips], commands, out / folder.name)
            if not args.clips:
                rows += accuracy_rows(folder, out / folder.name)
        if rows:
            print("\n| Boxes | AP50 | AP75 | HOTA |\n|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
