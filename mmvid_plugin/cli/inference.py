"""``mmvid infer`` and ``mmvid track``."""

import argparse
import math
import re
from pathlib import Path
from typing import Any

from ..utils.errors import UserError
from .model_flags import add_detector_flags, add_speed_flags, build_inferencer, chosen_model
from .scoring import every

DEFAULT_OUT = "outputs"
FORMATS = ("mot", "cvat", "coco", "yolo")


def add_commands(commands: Any) -> None:
    parser = _add_command(
        commands,
        "track",
        "find objects in videos, and follow each one",
        "clip.mp4",
        "clips/ --classes person car --format cvat --out results",
        "rtsp://camera.local/stream --live --end 10:00",
    )
    parser.add_argument(
        "--every",
        type=every,
        metavar="N|auto",
        help="run the detector on every Nth frame; all frames still get boxes. auto chooses the "
        "frames by the motion (default: auto, but 1 for a video detector)",
    )
    parser.set_defaults(track=True, seq_nms=False, max_gap=0)

    parser = _add_command(
        commands,
        "infer",
        "write the detector's own boxes for every frame of videos",
        "clip.mp4",
        '"clips/**/*.mp4" --checkpoint work_dirs/clip --no-video --out results',
    )
    parser.add_argument(
        "--seq-nms",
        action="store_true",
        help="link and rescore the boxes with Seq-NMS; `mmvid track` does better on real video",
    )
    parser.add_argument(
        "--max-gap",
        type=int,
        default=0,
        metavar="N",
        help="with --seq-nms, let tracks span N missed frames (default: 0)",
    )
    parser.set_defaults(track=False)


def _add_command(commands: Any, name: str, summary: str, *examples: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary.capitalize()}.\nRun the same command again to go on after a stop.",
        epilog="examples:" + "".join(f"\n  mmvid {name} {example}" for example in examples),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a video, a folder of frames or of videos, a pattern such as 'clips/*.mp4', an "
        "rtsp:// or http(s):// address, or a camera's number",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where the results go; of several videos, each gets a folder in it "
        f"(default: {DEFAULT_OUT}/{name}/NAME, by the video's name)",
    )
    parser.add_argument(
        "--classes", nargs="+", action="extend", metavar="NAME", help="keep only these classes"
    )
    parser.add_argument(
        "--score-thr",
        type=score,
        default=0.3,
        metavar="S",
        help="leave out boxes that score less (default: 0.3)",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        nargs="+",
        action="extend",
        default=[],
        choices=FORMATS,
        help="also write the boxes in these formats",
    )
    parser.add_argument("--no-video", action="store_true", help="do not write video.mp4")
    parser.add_argument(
        "--start",
        type=seconds,
        default=0.0,
        metavar="TIME",
        help="begin at this time of the video, such as 90 or 1:30",
    )
    parser.add_argument(
        "--end", type=seconds, default=math.inf, metavar="TIME", help="stop before this time"
    )
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=10.0,
        metavar="TIME",
        help="seconds to wait for an address, and to keep trying after a break (default: 10)",
    )
    add_detector_flags(parser, out=False)
    add_speed_flags(parser)
    parser.set_defaults(run=run, default_out=Path(DEFAULT_OUT, name))
    return parser


def score(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def seconds(text: str) -> float:
    """Seconds, minutes:seconds or hours:minutes:seconds."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)s?", text):
        raise argparse.ArgumentTypeError(f"expected a time such as 90, 1.5 or 1:30, got {text!r}")
    parts = text.removesuffix("s").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def run(args: argparse.Namespace) -> int:
    from ..tracking.seq_nms import SeqNMS
    from ..video.inputs import find_inputs
    from ..video.jobs import Jobs
    from ..video.outputs import Wanted, outputs_in
    from ..video.ranks import Rank

    model, rank = chosen_model(args), Rank.of_this_process()
    if args.max_gap and not args.seq_nms:
        raise UserError("--max-gap goes with --seq-nms")
    if args.end <= args.start:
        raise UserError("--end must come after --start")
    if not args.timeout:
        raise UserError("--timeout must be more than 0")
    seq_nms = SeqNMS(max_gap=args.max_gap) if args.seq_nms else None
    wanted = Wanted(not args.no_video, args.track or args.seq_nms, sorted(set(args.format)))

    inputs, is_single = find_inputs(args.sources, quiet=rank.number > 0)
    files = [item.location for item in inputs if isinstance(item.location, Path)]
    out = args.out or args.default_out
    folders = {item: out if is_single and args.out else out / item.name for item in inputs}
    if is_single:  # say what is wrong before the wait for the model
        outputs_in(folders[inputs[0]], files).check(wanted.names)
        if files:
            inputs[0].open(args.start, args.end)

    failed = []
    if mine := rank.share(inputs):
        if args.device in (None, "cuda"):
            args.device = rank.device() or args.device
        inferencer = build_inferencer(model, args)
        times = (args.start, args.end, args.timeout)
        jobs = Jobs(inferencer, wanted, seq_nms, *times, files=files, bar=rank.total == 1)
        jobs.run({item: folders[item] for item in mine})
        failed = jobs.failed
    failed = rank.gather(failed)
    total = len(inputs if rank.gathers else mine)
    if failed and total > 1:
        names = ", ".join(failed[:10]) + (", ..." if failed[10:] else "")
        raise UserError(f"{len(failed):,} of {total:,} videos failed or lack frames: {names}")
    if total > 1 and not (rank.gathers and rank.number):
        print(f"All {total:,} videos are done, in {out}")
    return 1 if failed else 0
