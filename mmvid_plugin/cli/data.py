"""``mmvid convert``."""

import argparse
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import UserError

FORMATS = ("ilsvrc", "mot")
TAKES_A_VIDEO = ("mot",)


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("convert", help="turn labels into a data folder")
    parser.add_argument("format", type=str.lower, choices=FORMATS)
    parser.add_argument("source", type=Path, help="the labels: a file or a folder")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--video", type=Path, metavar="FILE", help="the video that was labelled")
    split = parser.add_mutually_exclusive_group()
    split.add_argument(
        "--val-frames",
        type=frame_range,
        metavar="A:B",
        help="validate on frames A to B-1 of each video, counted from 0",
    )
    split.add_argument(
        "--val-fraction", type=float, metavar="F", help="validate on this share of the videos"
    )
    parser.add_argument(
        "--train-frames",
        type=frame_range,
        metavar="A:B",
        help="train on these frames only (default: all outside --val-frames)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier conversion")
    parser.set_defaults(run=convert)


def frame_range(text: str) -> slice:
    if not (ends := re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 600:795 or 600:")
    return slice(*(int(end) if end else None for end in ends.groups()))


def convert(args: argparse.Namespace) -> None:
    from ..formats.data_folder import staged_folder, write_data_folder
    from ..formats.splits import split_by_frames, split_by_video

    if not args.source.exists():
        raise UserError(f"{args.source} does not exist")
    if args.video and args.format not in TAKES_A_VIDEO:
        raise UserError(f"{args.format} names its own frames, so --video does not apply")
    if args.train_frames and args.val_fraction is not None:
        raise UserError("--train-frames goes with --val-frames, not with --val-fraction")
    read = import_module(f"..formats.{args.format}", __package__).read
    with staged_folder(args.out, args.overwrite) as staging:
        extra = (args.video, staging) if args.format in TAKES_A_VIDEO else ()
        source = read(args.source, *extra)
        if args.val_fraction is not None:
            source.videos = split_by_video(source.videos, args.val_fraction)
        elif args.val_frames or args.train_frames:
            source.videos = split_by_frames(source.videos, args.val_frames, args.train_frames)
        lines = write_data_folder(source, staging)
    print(*lines, sep="\n")
