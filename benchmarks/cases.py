"""The work that speed.py times.

Each case is a generator. It does one step at each ``next``, and yields the number of frames,
batches or commands that the step's time is divided by. Weights are random. Our side gets what our
commands do by default, and the peer runs as it comes.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from io import StringIO
from itertools import count, cycle, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData
from mmtracking import build_peer
from sides import Setting
from torch import nn

from mmvid_plugin import VideoInferencer
from mmvid_plugin.accel.fuse import fuse
from mmvid_plugin.cli import main
from mmvid_plugin.compat.allocator import reuse_freed_memory
from mmvid_plugin.demo.shapes import OUTLINES, render_video
from mmvid_plugin.engine.config import find_step, frame_pipeline, load_config
from mmvid_plugin.models import DRConv
from mmvid_plugin.ops.products import has_fast_bfloat16
from mmvid_plugin.video.outputs import write_outputs
from mmvid_plugin.video.predictor import FrameInput, Predictor
from mmvid_plugin.video.reading import DEFAULT_RATE, SQUARE, Frame, open_frames
from mmvid_plugin.video.references import reference_policy
from mmvid_plugin.video.session import VideoSession
from mmvid_plugin.video.writer import VideoWriter

Steps = Iterator[int]
SSD_INPUT = (300, 300)


def precision(setting: Setting, half: bool) -> str:
    return "fp32" if not half else "bf16" if setting.on_cpu else "fp16"


def autocast(setting: Setting, half: bool) -> torch.autocast:
    if setting.on_cpu:
        return torch.autocast("cpu", torch.bfloat16, half and has_fast_bfloat16())
    return torch.autocast("cuda", torch.float16, half)


def build(model: dict, setting: Setting) -> nn.Module:
    for part in (model.backbone, model.get("motion", {})):
        part["init_cfg"] = None
    detector = MODELS.build(model)
    detector.init_weights()
    return detector.to(setting.device)


def labeled_sample(size: tuple[int, int], objects: int = 5, **meta: object) -> DetDataSample:
    corners = torch.rand(objects, 2) * min(size) / 2
    boxes = torch.cat([corners, corners + (0.1 + 0.4 * torch.rand(objects, 2)) * min(size)], 1)
    meta |= dict(img_shape=size, ori_shape=size, pad_shape=size, scale_factor=(1.0, 1.0))
    sample, tracks = DetDataSample(metainfo=meta), torch.arange(objects)
    sample.gt_instances = InstanceData(bboxes=boxes, labels=tracks % 5, instances_ids=tracks)
    return sample


def batch(size: tuple[int, int], frames: int, **options: int) -> dict:
    return dict(
        inputs=list(torch.randint(255, (frames, 3, *size), dtype=torch.uint8)),
        data_samples=[labeled_sample(size, **options) for _ in range(frames)],
    )


def images_720p(frames: int) -> list[np.ndarray]:
    """Frames of moving shapes, which are the same in every process."""
    video = render_video(np.random.default_rng(0), frames)
    return [cv2.resize(image, (1280, 720)) for image, _ in video]


def network_inputs(setting: Setting, frames: int) -> torch.Tensor:
    """``images_720p`` at the size of the video detectors' input, as (T, 3, H, W) BGR bytes."""
    images = [cv2.resize(image, setting.frame_size[::-1]) for image in images_720p(frames)]
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous()


def training(model: nn.Module, data: dict, setting: Setting, half: bool = False) -> Steps:
    optimiser = build_optim_wrapper(model, dict(optimizer=dict(type="SGD", lr=1e-8, momentum=0.9)))
    model.train()
    while True:
        with autocast(setting, half):
            losses = model(**model.data_preprocessor(dict(data), True), mode="loss")
        optimiser.update_params(model.parse_losses(losses)[0])
        yield 1


def video_inference(setting: Setting, name: str, half: bool = False, frames: int = 1) -> Steps:
    """In mid-video, where FGFA's window is full. The first step also encodes the references."""
    cfg, device = load_config(name), torch.device(setting.device)
    predictor = Predictor(build(cfg.model, setting), device, precision(setting, half))
    policy = reference_policy(predictor.detector, Compose(frame_pipeline(cfg)).transforms, "video")
    images = network_inputs(setting, 20)
    video = [FrameInput(image, labeled_sample(setting.frame_size)) for image in images] * 1000
    session = VideoSession(predictor, (), policy=policy, video=video)
    for start in count(20, frames):
        for position in range(start, start + frames):
            session.push(Frame(None, 0.0), video[position], position)
        yield frames


def file_inference(
    setting: Setting, config: str | Path, model: nn.Module, frames: int, **options: object
) -> Steps:
    """`mmvid infer` once its model is loaded: from an H.264 file to both outputs.

    The first step is only a warm-up, so it gets a shorter video.
    """
    torch.save(model.state_dict(), weights := setting.folder / "weights.pth")
    detect = VideoInferencer(config, weights, device=setting.device, **options)
    for length in (2, frames):
        path = setting.folder / f"{length}_frames.mp4"
        with closing(VideoWriter(path, DEFAULT_RATE, SQUARE)) as writer:
            for t, image in enumerate(images_720p(length)):
                writer.write(image, t / 25)
    for run in count():
        length = frames if run else 2
        video = open_frames(setting.folder / f"{length}_frames.mp4")
        write_outputs(detect, video, setting.folder / f"out_{run}")
        yield length


def selsa_file_inference(setting: Setting) -> Steps:
    """Each step is a new video, so it includes reading and encoding the 14 references."""
    cfg = load_config("selsa_r50-dc5")
    if setting.small:
        find_step(frame_pipeline(cfg), "Resize").scale = setting.frame_size[::-1]
    cfg.dump(config := setting.folder / "selsa.py")
    return file_inference(setting, config, build(cfg.model, setting), 20 if setting.on_cpu else 100)


def selsa_training(setting: Setting) -> Steps:
    reuse_freed_memory()
    model = build(load_config("selsa_r50-dc5").model, setting)
    data = batch(setting.frame_size, 3, clip_length=3)
    return training(model, data, setting, half=not setting.on_cpu)


def _mmtracking_frames(setting: Setting) -> Iterator[torch.Tensor]:
    """Normalised and on the device beforehand, so MMTracking is not charged for loading them."""
    return cycle((network_inputs(setting, 20).flip(1).to(setting.device) - 114.0) / 58)


def _mmtracking_input(
    setting: Setting, frames: Iterator[torch.Tensor], references: int, **video: int
) -> tuple[dict, list]:
    from mmtrack.structures import TrackDataSample

    own = labeled_sample(setting.frame_size)
    meta = {f"ref_{key}": [value] * references for key, value in own.metainfo.items() if references}
    sample = TrackDataSample(metainfo=own.metainfo | meta | video)
    sample.gt_instances = own.gt_instances
    counts = dict(img=1, ref_img=references)
    images = {key: torch.stack(list(islice(frames, n)))[None] for key, n in counts.items() if n}
    return images, [sample.to(setting.device)]


def mmtracking_inference(setting: Setting, name: str, frames: int = 1) -> Steps:
    """It is given references as its dataset gives them: all with frame 0, and then the new ones."""
    model, method = build_peer(setting.peer, name).to(setting.device).eval(), name.split("_")[0]
    first, later = dict(fgfa=(31, 1), dff=(0, 0)).get(method, (14, 0))
    window = dict(num_left_ref_imgs=15, frame_stride=1) if later else {}
    images = _mmtracking_frames(setting)
    for start in count(0, frames):
        for t in range(start, start + frames):
            inputs = _mmtracking_input(setting, images, later if t else first, frame_id=t, **window)
            with torch.no_grad():
                model.predict(*inputs)[0].pred_det_instances.scores.cpu()
        yield frames


def mmtracking_training(setting: Setting) -> Steps:
    model = build_peer(setting.peer, "selsa_r50-dc5").to(setting.device)
    model.init_weights()
    images, samples = _mmtracking_input(setting, _mmtracking_frames(setting), 2, frame_id=0)
    model.data_preprocessor.forward = lambda data, training: data
    return training(model, dict(inputs=images, data_samples=samples), setting)


def _ssd(setting: Setting, stock: bool, classes: int = 30) -> nn.Module:
    """The stock model is mmdet's own SSD300 config, with our classes, anchors and NMS."""
    ours = load_config("siamese-ssd_vgg16").model
    ours.bbox_head.num_classes = classes
    if not stock:
        return build(ours, setting)
    folder = Path(sys.modules["mmdet"].__file__).parent / ".mim/configs/_base_/models"
    cfg = Config.fromfile(folder / "ssd300.py").model
    cfg.bbox_head.update(num_classes=classes, anchor_generator=ours.bbox_head.anchor_generator)
    cfg.test_cfg, cfg.data_preprocessor.std = ours.test_cfg, ours.data_preprocessor.std
    model = build(cfg, setting)
    model.bbox_head.loss_cls = None  # without which it cannot predict
    return model


def _trained_like_ssd(setting: Setting, stock: bool = False) -> nn.Module:
    """The background wins on the three finest levels, as it does after training."""
    model = _ssd(setting, stock).eval()
    for level in model.bbox_head.cls_convs[:3]:
        level[-1].bias.data[30::31] = 8
    return model


def _ssd_batch(setting: Setting, objects: int = 5) -> dict:
    frames = 2 if setting.small else 4 if setting.on_cpu else 32
    return batch(SSD_INPUT, frames, objects=objects, clip_length=2)


def ssd_inference(setting: Setting, stock: bool = False, half: bool = False) -> Steps:
    model, data = _trained_like_ssd(setting, stock), batch(SSD_INPUT, 1)
    if not stock:
        model = fuse(model)
    while True:
        with torch.no_grad(), autocast(setting, half):
            model.test_step(dict(data))[0].pred_instances.scores.cpu()
        yield 1


def ssd_file_inference(setting: Setting) -> Steps:
    model = _trained_like_ssd(setting)
    return file_inference(setting, "siamese-ssd_vgg16", model, 30, score_thr=0.035)


def ssd_training(
    setting: Setting, stock: bool = False, classes: int = 30, objects: int = 5
) -> Steps:
    if not stock:
        reuse_freed_memory()
    data = _ssd_batch(setting, objects)  # before the model, so that both sides get the same batch
    return training(_ssd(setting, stock, classes), data, setting)


def correlation_loss(setting: Setting) -> Steps:
    """Its forward and backward passes alone, on the batch of ``ssd_training``."""
    data, model = _ssd_batch(setting), _ssd(setting, stock=False)
    data = model.data_preprocessor(data, True)
    features = [level.detach().requires_grad_() for level in model.extract_feat(data["inputs"])]
    objects = [sample.gt_instances for sample in data["data_samples"]]
    while True:
        losses = model.loss_correlation(features, model.bbox_head.anchors(features), objects)
        model.parse_losses(losses)[0].backward()
        yield 1


def drconv_layers(setting: Setting, regions: int, backward: bool, dense: bool = False) -> Steps:
    """ResNet-101's 30 layers at a 608x1024 input. ``dense`` convolves with every filter."""
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from tests.models.test_drconv import every_region

    reuse_freed_memory()  # for both sides, since only the layer is being compared
    layers, inputs = nn.ModuleList(), []
    for channels, blocks, scale in ((128, 4, 8), (256, 23, 16), (512, 3, 32)):
        for stride in (2, *[1] * (blocks - 1)):
            layers.append(DRConv(channels, channels, 3, stride, 1, bias=False, num_regions=regions))
            nn.init.normal_(layers[-1].regions.output_weight, std=0.01)
            size = (1, channels, 608 * stride // scale, 1024 * stride // scale)
            inputs.append(
                torch.randn(size, device=setting.device).to(memory_format=torch.channels_last)
            )
    layers.to(setting.device, memory_format=torch.channels_last)
    if not (dense or backward):
        layers = fuse(layers)
    run = every_region if dense else nn.Module.__call__
    while True:
        with torch.set_grad_enabled(backward):
            total = sum(
                run(f, x.requires_grad_(backward)).sum()
                for f, x in zip(layers, inputs, strict=True)
            )
        if backward:
            total.backward()
            layers.zero_grad()
        yield 1


def demo_command(setting: Setting, command: str, half: bool = False) -> Steps:
    """`mmvid train`, `test` or `infer` with the demo's SSD, without the time to import torch."""
    config, data, weights = "siamese-ssd_demo", setting.inputs, setting.folder / "weights.pth"
    model = load_config(config).model
    model.bbox_head.num_classes = len(OUTLINES)
    state = build(model, setting).state_dict()
    torch.save(dict(state_dict=state, meta=dict(dataset_meta=dict(classes=[*OUTLINES]))), weights)
    short = ["train_cfg.max_iters=5", "val_cfg=None", "val_dataloader=None", "val_evaluator=None"]
    arguments = dict(
        train=[config, "--data", data, "--cfg-options", *short, "--work-dir"],
        test=[config, weights, "--data", data, "--work-dir"],
        infer=[data / "frames/val_000", "--config", config, "--checkpoint", weights, "--out"],
    )[command]
    flags = ["--amp"] * half if command == "train" else ["--precision", precision(setting, half)]
    for run in count():
        words = [command, *arguments, setting.folder / f"out_{run}", *flags]
        with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
            status = main(list(map(str, words)))
        if status:
            raise RuntimeError(printed.getvalue())
        yield 1
