"""Making a user's own checkpoint a zoo entry."""

import re
from pathlib import Path
from typing import Any

import torch
import yaml

from ..utils.errors import UserError
from ..utils.files import sha256
from ..utils.outputs import Outputs
from ..zoo.catalog import read_yaml
from .config import dataset_configs, metric_configs
from .trained import load_trained


def publish(
    config: str,
    checkpoint: str | None,
    out: Path,
    *,
    name: str,
    trained_by: str,
    result: tuple[str, str, float] | None = None,
    url: str | None = None,
) -> Path:
    """Write the weights, the config and an entry in ``out/metafile.yml``.

    Args:
        result: the data set, the AP rule, and the AP50 in percent.
        url: the folder that the weights will be served from. By default they are read from ``out``.
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w+-]*", name):
        raise UserError(f"the name {name!r} may hold only letters, digits, '-', '_' and '+'")
    metafile = out / "metafile.yml"
    inputs = [path for path in (config, checkpoint) if path]
    outputs = Outputs(out, "zoo", inputs, is_version_1=_is_as_published)
    outputs.check([f"{name}.py", metafile.name])
    content = (read_yaml(metafile) if metafile.is_file() else None) or {}
    if (out / f"{name}.py").exists():
        raise UserError(f"{out / name}.py exists already; choose another --name")
    cfg, model, classes = load_trained(config, checkpoint)

    # Remove the paths of the machine that trained it. --data sets them again.
    cfg.pop("work_dir", None)
    cfg.update(load_from=None, resume=False)
    for split in ("train", "val", "test"):
        loader = cfg.get(f"{split}_dataloader")
        readers = list(dataset_configs(loader.dataset)) if loader else []
        for reader in readers + metric_configs(cfg.get(f"{split}_evaluator") or []):
            reader.ann_file = Path(reader.get("ann_file", "")).name

    tensors = {key: value.clone() for key, value in model.state_dict().items()}
    with outputs.staged() as staging:
        with (unnamed := staging / "weights").open("wb") as file:
            meta = dict(dataset_meta=dict(classes=classes))
            torch.save(dict(meta=meta, state_dict=tensors), file)
        weights = unnamed.rename(staging / f"{name}-{sha256(unnamed)[:8]}.pth").name
        cfg.dump(staging / f"{name}.py")
        entry: dict[str, Any] = {
            "Name": name,
            "Config": f"{name}.py",
            "Weights": f"{url.rstrip('/')}/{weights}" if url else weights,
            "Metadata": {"Trained By": trained_by, "Classes": list(classes)},
        }
        if result:
            row = {"Task": "Video Object Detection", "Dataset": result[0], "AP Rule": result[1]}
            entry["Results"] = [{**row, "Metrics": {"AP50": result[2]}}]
        content.setdefault("Models", []).append(entry)
        (staging / metafile.name).write_bytes(_yaml_bytes(content))
    return out / weights


def _yaml_bytes(content: Any) -> bytes:
    return yaml.safe_dump(content, encoding="utf-8", sort_keys=False)


def _is_as_published(path: Path) -> bool:
    """Whether this is a metafile that can be written again without losing comments or layout."""
    content = read_yaml(path) if path.name == "metafile.yml" else None
    is_metafile = isinstance(content, dict) and isinstance(content.get("Models"), list)
    return is_metafile and path.read_bytes() == _yaml_bytes(content)
