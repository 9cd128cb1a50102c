"""``mmvid train``: the recommended recipe, or mmdet's own script on a config."""

import argparse
from typing import Any

from ..utils.errors import UserError
from .mmdet_flags import TRAIN_FLAGS, add_script_command
from .model_flags import CONFIG_HELP
from .recipe import train_recommended, wraps_detector


def add_commands(commands: Any) -> None:
    parser = add_script_command(commands, "train", "train a detector", TRAIN_FLAGS)
    parser.add_argument(
        "config", nargs="?", help=f"{CONFIG_HELP} (default: a video head on a pretrained detector)"
    )
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="start from this zoo model, hf://OWNER/NAME or Hugging Face model's folder",
    )
    parser.epilog = "example: mmvid train --data data/clip"
    parser.set_defaults(run=train)


def train(args: argparse.Namespace) -> None:
    from ..data.formats.data_folder import require_split

    if args.data:  # checked before the wait for torch
        require_split(args.data, "train")
    if not args.config and wraps_detector(args.model):
        train_recommended(args)
        return
    from ..zoo.catalog import find_entry
    from ..zoo.config_files import find_config

    entry = find_entry(args.model) if args.model else None
    path = find_config(entry.config if entry and not args.config else args.config)
    from ..engine.config import load_config, set_classes, use_data_folder
    from ..engine.scripts import run_mmdet_script

    cfg = load_config(path)
    if not cfg.get("train_dataloader"):
        raise UserError(f"{path.name} is for inference only: it has no train_dataloader")
    if args.data:
        set_classes(cfg, use_data_folder(cfg, args.data, "train"))
    if entry:
        cfg.load_from = str(entry.fetch())
        for part in ("backbone", "motion"):  # their own starting weights would be overwritten
            if part in cfg.model:
                cfg.model[part].init_cfg = None
    run_mmdet_script("train", cfg, [], args.mmdet_flags)
