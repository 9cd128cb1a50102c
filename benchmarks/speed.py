"""Print the speed table. Each figure is a ratio to a peer that ran in turns with it.

pip install --no-deps --target peer mmtrack==1.0.0rc1
python benchmarks/speed.py --peer peer [--device cuda] [--only ssd drconv]

To imitate a CPU without AVX-512, set ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2.
"""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness import instruction_set, processor
from sides import Case, Command, Setting, Side, case, measure, new_process, speed_ratio

from mmvid_plugin.utils.limits import BOXES_IN_A_FRAME

CROWD = 100_000  # boxes in a frame


class Row(NamedTuple):
    title: str
    ours: Side
    against: Side | None = None
    cpu_target: float | None = None  # the least speed ratio
    gpu_target: float | None = None


def against_mmtracking(title: str, name: str, **options: int) -> Row:
    ours = case("video_inference", name=name, **options)
    peer = case("mmtracking_inference", name=name, **options)
    return Row(f"{title} / MMTracking", ours, peer, gpu_target=2.5)


def against_stock_ssd(title: str, **options: int) -> Row:
    ours, stock = case("ssd_training", **options), case("ssd_training", stock=True, **options)
    return Row(f"SiameseSSD training step{title} / stock SSD300", ours, stock, cpu_target=1)


def drconv_row(regions: int, backward: bool = False) -> Row:
    work = "with backward" if backward else "inference"
    return Row(
        f"30 DRConv layers, {regions} regions, {work} / every region",
        case("drconv_layers", regions=regions, backward=backward),
        case("drconv_layers", regions=regions, backward=backward, dense=True),
    )


def half_precision_row(command: str, flag: str) -> Row:
    half, full = (case("demo_command", command=command, half=half) for half in (True, False))
    return Row(f"mmvid {command} {flag} / float32", half, full, cpu_target=1)


def crowd_row(command: str, flags: str = "") -> Row:
    line = f"{command} {{inputs}}/val.json {{inputs}}/crowd_%d.json {flags}"
    return Row(
        f"mmvid {command} refusing {CROWD:,} boxes in a frame / taking {BOXES_IN_A_FRAME:,}",
        Command(line % CROWD, exit_code=1),
        Command(line % BOXES_IN_A_FRAME),
    )


SELSA = against_mmtracking("SELSA R50-DC5, float32", "selsa_r50-dc5")
SSD, STOCK_SSD = case("ssd_inference"), case("ssd_inference", stock=True)
# The sides of one group take turns together, so a peer that several rows share runs once.
GROUPS = {
    "selsa": [
        SELSA,
        Row(
            "the same in half precision",
            case("video_inference", name="selsa_r50-dc5", half=True),
            SELSA.against,
            gpu_target=5,
        ),
    ],
    "selsa-infer": [
        Row(
            "SELSA through mmvid infer / MMTracking",
            case("selsa_file_inference"),
            SELSA.against,
            cpu_target=8,
        )
    ],
    "selsa-training": [
        Row("SELSA training step / MMTracking", case("selsa_training"), case("mmtracking_training"))
    ],
    "troialign": [against_mmtracking("Temporal RoI Align R50-DC5", "selsa-troialign_r50-dc5")],
    "fgfa": [against_mmtracking("FGFA R50-DC5", "fgfa_r50-dc5")],
    # DFF's backbone runs on every tenth frame.
    "dff": [against_mmtracking("DFF R50-DC5", "dff_r50-dc5", frames=10)],
    "s-selsa": [
        Row(
            "S-SELSA, 21 references / still",
            case("video_inference", name="s-selsa_r101-drconv_fpn"),
            case("video_inference", name="faster-rcnn_r101-drconv_fpn"),
            cpu_target=1 / 1.15,
        )
    ],
    "drconv": [drconv_row(8), drconv_row(4)],
    "drconv-training": [drconv_row(8, backward=True)],
    "ssd": [
        Row("SiameseSSD, float32 / stock SSD300", SSD, STOCK_SSD),
        Row("the same in half precision", case("ssd_inference", half=True), STOCK_SSD),
    ],
    "ssd-training": [
        against_stock_ssd(""),
        Row("the correlation loss / that step", case("correlation_loss"), case("ssd_training")),
    ],
    "ssd-classes": [against_stock_ssd(", 1,000 classes", classes=1000)],
    "ssd-objects": [against_stock_ssd(", 100 objects a frame", objects=100)],
    "infer": [
        Row("mmvid infer on 720p, SiameseSSD / the model alone", case("ssd_file_inference"), SSD)
    ],
    "bfloat16": [
        half_precision_row("train", "--amp"),
        half_precision_row("test", "in half precision"),
        half_precision_row("infer", "in half precision"),
    ],
    "crowd": [crowd_row("eval"), crowd_row("seq-nms", "--out {out}.json")],
    "commands": [
        Row("mmvid --help", Command("--help")),
        Row("mmvid eval", Command("eval {inputs}/val.json {inputs}/found.json")),
        Row("mmvid check", Command("check {inputs}/val.json --out {out}")),
    ],
}


def write_inputs(folder: Path) -> None:
    """A data folder with 60 frames in each split, and files of detections on it."""
    from mmvid_plugin.data.formats.data_folder import write_data_folder
    from mmvid_plugin.demo.shapes import HEIGHT, WIDTH, generate

    write_data_folder(generate(folder / "frames", train=2, val=2), folder)
    boxes = json.loads((folder / "val.json").read_text())["annotations"]
    (folder / "found.json").write_text(json.dumps([dict(b, score=1 / b["id"]) for b in boxes]))
    place, rng = {key: boxes[0][key] for key in ("image_id", "category_id")}, random.Random(0)
    for count in (BOXES_IN_A_FRAME, CROWD):
        # Small boxes seldom overlap, so few are suppressed, which is Seq-NMS' slowest case.
        corners = ((rng.uniform(0, WIDTH), rng.uniform(0, HEIGHT)) for _ in range(count))
        crowd = (json.dumps(dict(place, bbox=[*xy, 2, 2], score=rng.random())) for xy in corners)
        (folder / f"crowd_{count}.json").write_text(f"[{','.join(crowd)}]")


def needs_peer(side: Side | None) -> bool:
    return isinstance(side, Case) and side.name.startswith("mmtracking")


def describe_machine(device: str) -> str:
    import torch

    gpu = "" if device == "cpu" else f"{torch.cuda.get_device_name(device)}, on "
    threads = f"torch {torch.__version__}, threads: {torch.get_num_threads()}"
    return f"{gpu}{processor()}, {instruction_set()}, {threads}"


def print_group(rows: list[Row], setting: Setting, repeats: int) -> None:
    sides = dict.fromkeys(side for row in rows for side in (row.ours, row.against) if side)
    measured = measure([s for s in sides if setting.peer or not needs_peer(s)], setting, repeats)
    for row in rows:
        ours, other = measured[row.ours], measured.get(row.against)
        ratio = f"{speed_ratio(ours, other):.2f}x" if other else ""
        target = row.cpu_target if setting.on_cpu else row.gpu_target
        cells = [row.title, ours, other or "", ratio, f"{target:.2g}x" if target else ""]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--peer", type=Path, help="the folder that holds mmtrack")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="these rows")
    parser.add_argument("--repeats", type=int, default=3, help="at least; quick rows run for 4 s")
    parser.add_argument("--cpu-time", action="store_true", help="not wall time, on a busy machine")
    parser.add_argument("--small", action="store_true", help="tiny frames, to try this script")
    args = parser.parse_args()
    if args.peer and not (args.peer / "mmtrack").is_dir():
        parser.error(f"{args.peer} holds no mmtrack")

    with TemporaryDirectory() as inputs:
        with new_process(args.device) as process:
            print(f"{process.submit(describe_machine, args.device).result()}.")
            process.submit(write_inputs, Path(inputs)).result()
        clock = "CPU" if args.cpu_time else "wall"
        print(f"Median (range) {clock} time of a frame, training step or command, and peak memory.")
        if args.small:
            print("The frames are tiny, so these figures only show that the rows run.")
        print("\n| What / against | Ours | Against | Speed ratio | Target |\n" + "|---" * 5 + "|")
        setting = Setting(args.device, args.peer, args.small, args.cpu_time, Path(inputs))
        for group in args.only:
            print_group(GROUPS[group], setting, args.repeats)
    if not args.peer and any(needs_peer(row.against) for g in args.only for row in GROUPS[g]):
        print("\nTo time MMTracking too, install it and pass --peer peer (make test-gpu does):\n")
        print("    pip install --no-deps --target peer mmtrack==1.0.0rc1")


if __name__ == "__main__":
    main()
