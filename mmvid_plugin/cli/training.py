"""``mmvid train`` and ``mmvid test``: mmdet's own scripts, run on a config that is set up here."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import UserError

CONFIG_HELP = "a config file, or the name of a shipped config"
CHECKPOINT_HELP = "a checkpoint, or a work folder for its latest one"
DATA_HELP = "a folder written by `mmvid convert`"

# mmdet's flags, with how many values each takes. They are declared so that no value is taken for
# the config.
_COMMON_FLAGS: dict[str, Any] = {"--work-dir": 1, "--cfg-options": "+", "--launcher": 1}
_COMMON_FLAGS |= {"--local-rank": 1, "--local_rank": 1}
_TRAIN_FLAGS = _COMMON_FLAGS | {"--resume": "?", "--amp": 0, "--auto-scale-lr": 0}
_TEST_FLAGS = _COMMON_FLAGS | {"--show": 0, "--show-dir": 1, "--wait-time": 1, "--tta": 0}


class _PassOn(argparse.Action):
    """Collects a flag's values. mmdet keeps only the last --cfg-options, so those add up here."""

    def __call__(self, parser: Any, args: Any, values: Any, flag: Any = None) -> None:
        values = [values] if isinstance(values, str) else values or []
        earlier = args.mmdet_flags.get(flag, []) if self.nargs == "+" else []
        args.mmdet_flags = args.mmdet_flags | {flag: earlier + values}


def add_commands(commands: Any) -> None:
    def add(name: str, summary: str, flags: dict[str, Any]) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary)
        parser.add_argument("--data", metavar="DIR", help=DATA_HELP)
        group = parser.add_argument_group(f"passed on to mmdet's {name}.py")
        for flag, count in flags.items():
            group.add_argument(flag, action=_PassOn, nargs=count)
        parser.set_defaults(mmdet_flags={})
        return parser

    parser = add("train", "train a detector", _TRAIN_FLAGS)
    parser.add_argument("config", nargs="?", help=CONFIG_HELP)
    parser.add_argument("--model", metavar="NAME", help="start from this zoo model's weights")
    parser.set_defaults(run=train)

    parser = add("test", "score a checkpoint", _TEST_FLAGS)
    add_model_arguments(parser)
    parser.add_argument(
        "--out", metavar="FILE", help="save the detections: .json for `mmvid eval`, or mmdet's .pkl"
    )
    add_mode_flags(parser)
    parser.set_defaults(run=test)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", help=CONFIG_HELP)
    parser.add_argument("checkpoint", nargs="?", help=CHECKPOINT_HELP)
    parser.add_argument("--model", metavar="NAME", help="a zoo model, in place of both")


def add_mode_flags(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    for mode, summary in (
        ("live", "attend to past frames only"),
        ("still", "turn aggregation off"),
    ):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=summary)
    parser.set_defaults(mode="video")


def chosen_model(args: argparse.Namespace) -> str:
    """The config or zoo name, checked before the wait for torch."""
    from ..config_files import find_config
    from ..zoo import entries, find_entry

    if bool(args.config) == bool(args.model):
        raise UserError("name either a config or a --model from the zoo")
    if args.model:
        return find_entry(args.model).name
    return args.config if args.config in entries() else str(find_config(args.config))


def train(args: argparse.Namespace) -> None:
    from ..config_files import find_config
    from ..zoo import find_entry

    entry = find_entry(args.model) if args.model else None
    if not (config := args.config or (entry and entry.config)):
        raise UserError("name a config, or a --model from the zoo")
    path = find_config(config)
    from ..engine.config import load_config, set_classes, use_data_folder
    from ..engine.scripts import run_mmdet_script

    cfg = load_config(path)
    if args.data:
        set_classes(cfg, use_data_folder(cfg, args.data, "train"))
    if entry:
        cfg.load_from, cfg.model.backbone.init_cfg = str(entry.fetch()), None
    run_mmdet_script("train", cfg, [], args.mmdet_flags)


def test(args: argparse.Namespace) -> None:
    model = chosen_model(args)
    from ..engine.config import metric_configs
    from ..engine.scripts import run_mmdet_script
    from ..engine.trained import scoring_config

    cfg = scoring_config(model, args.checkpoint, args.data, args.mode)
    if "--tta" in args.mmdet_flags and cfg.model.type == "SSELSA":
        raise UserError("--tta is for single-frame pipelines, so it does not work with SSELSA")
    # Not the training run's own folder, whose copy of the config this run would replace.
    cfg.work_dir = str(Path(cfg.get("work_dir") or f"work_dirs/{Path(cfg.filename).stem}", "test"))
    if args.out and args.out.endswith((".pkl", ".pickle")):
        args.mmdet_flags["--out"] = [args.out]
    elif args.out:
        metric_configs(cfg.test_evaluator)[0].outfile = args.out
    run_mmdet_script("test", cfg, [cfg.load_from], args.mmdet_flags)
