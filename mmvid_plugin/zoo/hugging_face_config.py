"""The config that runs a Hugging Face detector. Making it does not import torch."""

from mmengine import Config

from .catalog import DEFAULT_MODEL
from .config_files import find_config
from .hugging_face import fixed_input_size, is_detr, model_folder


def hugging_face_config(name: str) -> Config:
    """The default model's config, for another Hugging Face model and its kind of input."""
    cfg, folder = Config.fromfile(str(find_config(DEFAULT_MODEL))), model_folder(name)
    cfg.model.pretrained = name
    if not is_detr(folder):
        cfg.model.test_cfg.part_iof = 1.0  # turns off a rule that was tuned to DETR's scores
    if size := fixed_input_size(folder):
        resize = dict(type="Resize", scale=size, keep_ratio=False)
        for dataset in (cfg.val_dataloader.dataset, cfg.test_dataloader.dataset):
            dataset.pipeline = [resize if "Resize" in s.type else s for s in dataset.pipeline]
    return cfg
