"""``mmvid train`` and ``mmvid test``: mmdet's own scripts, run on a config that is set up here."""

import argparse
from typing import Any

from ..config_files import find_config

CONFIG_HELP = "a config file, or the name of a shipped config"
CHECKPOINT_HELP = "a checkpoint, or a work folder for its latest one"


def add_commands(commands: Any) -> None:
    def add(name: str, summary: str, flags: str) -> argparse.ArgumentParser:
        epilog = f"Every flag of mmdet's {name}.py is passed on, such as {flags}."
        parser = commands.add_parser(name, help=summary, epilog=epilog, allow_abbrev=False)
        parser.add_argument("config", help=CONFIG_HELP)
        parser.add_argument("--data", metavar="DIR", help="a folder written by `mmvid convert`")
        parser.set_defaults(mmdet_flags=[])
        return parser

    parser = add("train", "train a detector", "--work-dir, --resume, --amp and --cfg-options")
    parser.set_defaults(run=train)

    parser = add("test", "score a checkpoint", "--work-dir, --show-dir and --cfg-options")
    parser.add_argument("checkpoint", help=CHECKPOINT_HELP)
    parser.add_argument(
        "--out", metavar="FILE", help="save the detections: .json for `mmvid eval`, or mmdet's .pkl"
    )
    add_mode_flags(parser)
    parser.set_defaults(run=test)


def add_mode_flags(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    for mode, summary in (
        ("live", "attend to past frames only"),
        ("still", "turn aggregation off"),
    ):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=summary)
    parser.set_defaults(mode="video")


def train(args: argparse.Namespace) -> None:
    path = find_config(args.config)
    from ..engine.config import load_config, set_classes, use_data_folder
    from ..engine.scripts import run_mmdet_script

    cfg = load_config(path)
    if args.data:
        set_classes(cfg, use_data_folder(cfg, args.data, "train"))
    run_mmdet_script("train", cfg, args.mmdet_flags)


def test(args: argparse.Namespace) -> None:
    path = find_config(args.config)
    from ..engine import config
    from ..engine.checkpoints import checkpoint_classes, read_checkpoint, resolve_checkpoint
    from ..engine.scripts import run_mmdet_script

    cfg = config.load_config(path)
    config.set_mode(cfg, args.mode)
    checkpoint = resolve_checkpoint(args.checkpoint)
    if args.data:
        classes = config.use_data_folder(cfg, args.data, "val")
        config.set_classes(cfg, checkpoint_classes(read_checkpoint(checkpoint)) or classes)
    if args.out and args.out.endswith((".pkl", ".pickle")):
        args.mmdet_flags += ["--out", args.out]
    elif args.out:
        config.metric_configs(cfg.test_evaluator)[0].outfile = args.out
    run_mmdet_script("test", cfg, [checkpoint, *args.mmdet_flags])
