"""The flags that choose a model, and how it runs."""

import argparse
from pathlib import Path
from typing import Any

from ..compat.garbage_collection import collector_paused
from ..utils.errors import UserError
from ..video import PRECISIONS

CONFIG_HELP = "a config file, or the name of a shipped config"
CHECKPOINT_HELP = "a checkpoint, or a work folder, which brings its latest one and its own config"
DATA_HELP = "a folder written by `mmvid convert`"
MODEL_HELP = (
    "a name from `mmvid zoo list`, hf://OWNER/NAME, or the folder of a Hugging Face model or "
    "of `mmvid export` (default: detr_r50)"
)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """The model as mmdet's test.py takes it, or by ``--model`` and ``--checkpoint``."""
    parser.add_argument("config", nargs="?", help=f"{CONFIG_HELP}; or a work folder alone")
    parser.add_argument("weights", nargs="?", metavar="checkpoint", help=CHECKPOINT_HELP)
    parser.add_argument("--model", metavar="NAME", help=MODEL_HELP)
    parser.add_argument("--checkpoint", metavar="FILE", help="another way to name the checkpoint")


def add_detector_flags(parser: argparse.ArgumentParser, out: bool = True) -> None:
    parser.add_argument("--model", metavar="NAME", help=MODEL_HELP)
    parser.add_argument("--config", metavar="FILE", help=CONFIG_HELP)
    parser.add_argument("--checkpoint", metavar="FILE", help=CHECKPOINT_HELP)
    add_options_flag(parser)
    if out:
        parser.add_argument(
            "--out", type=Path, required=True, metavar="DIR", help="where the results go"
        )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: CUDA if there is one)")
    add_mode_flags(parser)


def add_options_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="settings to change in the config, such as model.test_cfg.max_per_img=20",
    )


def add_mode_flags(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    for mode, summary in (
        ("live", "let no result depend on a later frame"),
        ("still", "let the detector see each frame alone"),
    ):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=summary)
    parser.set_defaults(mode="video")


def add_precision_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        type=str.lower,
        choices=PRECISIONS,
        default="auto",
        help="of the network; boxes are always float32. auto is fp32, except that tracking runs "
        "the default model in int8 on a CPU and in fp16 on a GPU (default: auto)",
    )


def add_speed_flags(parser: argparse.ArgumentParser) -> None:
    add_precision_flag(parser)
    parser.add_argument(
        "--batch-size",
        type=int,
        metavar="N",
        help="frames that go through the detector at once (default: 1 on a CPU, 4 on a GPU)",
    )
    parser.add_argument("--compile", action="store_true", help="use torch.compile on the backbone")


def chosen_model(args: argparse.Namespace) -> str | None:
    """What the user named as the model, checked before the wait for torch.

    None stands for the checkpoint's own config or, with no checkpoint, for the default model.
    """
    from ..zoo.catalog import entries, find_entry
    from ..zoo.config_files import find_config
    from ..zoo.hugging_face import SCHEME

    if getattr(args, "weights", None):
        if args.checkpoint:
            raise UserError("name the checkpoint once: as the second argument, or by --checkpoint")
        args.checkpoint = args.weights
    if args.config and args.model:
        raise UserError("name either a config or a --model, not both")
    name = args.config or args.model
    if not name or name in entries() or name.startswith(SCHEME) or Path(name).is_dir():
        return name
    if args.model and "/" in name and not Path(name).exists():
        raise UserError(f"there is no folder {name}. A Hugging Face model is {SCHEME}OWNER/NAME")
    return find_entry(name).name if args.model else str(find_config(name))


def parse_options(words: list[str]) -> dict[str, Any]:
    """The KEY=VALUE words of ``--cfg-options``, read as mmengine reads them."""
    from mmengine import DictAction

    if bad := [word for word in words if "=" not in word]:
        raise UserError(f"--cfg-options takes KEY=VALUE, not {bad[0]!r}")
    parsed = argparse.Namespace()
    DictAction([], "options")(None, parsed, words)
    return parsed.options


def build_inferencer(model: str | None, args: argparse.Namespace) -> Any:
    """A ``VideoInferencer`` with those of its settings that the command has flags for."""
    names: tuple[str, ...] = ("mode", "score_thr", "device", "precision", "batch_size", "compile")
    names += ("track", "every", "classes")
    settings = {name: getattr(args, name) for name in names if name in args}
    with collector_paused():
        from ..video.inferencer import VideoInferencer

        options = parse_options(args.cfg_options)
        return VideoInferencer(model, args.checkpoint, cfg_options=options, **settings)
