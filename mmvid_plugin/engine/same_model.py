"""Whether a config describes the model that some weights were trained as.

Weights load under any config with the same shapes. With another input size, normalisation or set
of anchors they then give worse boxes, without any warning.
"""

import inspect
from collections.abc import Iterator
from typing import Any

from mmengine import Config

from ..utils.errors import UserError
from .config_data import nested_dicts, registered_classes

# Settings that do not change what trained weights compute, or that are a choice at test time.
_MAY_DIFFER = {
    *("test_cfg", "num_classes", "reference_proposals", "non_blocking", "inplace", "_scope_"),
    *("train_cfg", "init_cfg", "pretrained", "frozen_stages", "norm_eval", "requires_grad"),
    *("with_cp", "momentum", "batch_augments", "pad_mask", "boxtype2tensor", "dn_cfg"),
    *("pos_iou_thr", "force_best_anchor", "neg_pos_ratio", "stage_loss_weights"),
    *("reg_decoded_bbox", "zero_init_residual", "dropout", "drop_rate", "drop_path_rate"),
    *("normalize", "aggregate", "dcn", "stage_with_dcn"),  # the weights themselves decide these
}
_UNKNOWN = inspect.Parameter.empty

Difference = tuple[str, Any, Any]  # the setting's name, the config's value and the trained one


def require_same_model(cfg: Config, saved: Config | None) -> None:
    """Refuse ``cfg`` if it disagrees with ``saved``, the config that the weights were trained with.

    NMS, reference frames, the number of classes and everything that only affects training may
    differ. So may the detector's own class, as when ``SSELSA`` runs a Faster R-CNN's weights.
    """
    if saved is None:
        return
    differences = list(_differences("model", cfg.model, saved.model, registered_classes()))
    size, trained_size = _input_size(cfg), _input_size(saved)
    if size and trained_size and size != trained_size:
        differences.insert(0, ("the input size", size, trained_size))
    if differences:
        name, ours, theirs = differences[0]
        raise UserError(
            f"{cfg.filename or 'the config'} sets {name} to {ours}, but the weights were trained "
            f"with {theirs}. Leave the config out to use the one saved with them"
        )


def _input_size(cfg: Config) -> str | None:
    """What the test pipeline resizes frames to, in words."""
    for step in nested_dicts(cfg.get("test_dataloader")):
        if "Resize" in str(step.get("type")) and (scale := step.get("scale")):
            sides = [scale, scale] if isinstance(scale, int | float) else scale
            if step.get("keep_ratio"):  # then the order of the sides does not matter
                return f"at most {max(sides)}x{min(sides)}"
            return f"{sides[0]}x{sides[1]}"
    return None


def _differences(name: str, ours: Any, theirs: Any, classes: dict) -> Iterator[Difference]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        yield from _part_differences(name, ours, theirs, classes)
    elif _is_list(ours) and _is_list(theirs) and len(ours) == len(theirs):
        inner = [
            difference
            for i, pair in enumerate(zip(ours, theirs, strict=True))
            for difference in _differences(f"{name}.{i}", pair[0], pair[1], classes)
        ]
        if inner:
            yield inner[0] if isinstance(ours[0], dict) else (name, ours, theirs)
    elif ours != theirs and ours is not _UNKNOWN and theirs is not _UNKNOWN:
        yield name, ours, theirs


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _part_differences(name: str, ours: dict, theirs: dict, classes: dict) -> Iterator[Difference]:
    names = [_class_name(part.get("type")) for part in (ours, theirs)]
    our_class, their_class = map(classes.get, names)
    if names[0] != names[1] and name != "model" and not _related(our_class, their_class):
        yield f"{name}.type", names[0], names[1]
        return
    may_differ = _MAY_DIFFER | {"type"}
    if False in (ours.get("aggregate"), theirs.get("aggregate")):  # no trained attention is used
        may_differ |= {"similarity", "num_heads"}
    for key in dict.fromkeys([*ours, *theirs]):
        if key not in may_differ and not str(key).startswith("loss"):
            our_value = ours.get(key, _default(our_class, key))
            their_value = theirs.get(key, _default(their_class, key))
            yield from _differences(f"{name}.{key}", our_value, their_value, classes)


def _class_name(kind: Any) -> str:
    """A config gives a class itself or its name, which may start with a scope."""
    name = getattr(kind, "__name__", str(kind)).rpartition(".")[2]
    return "BN" if name in ("SyncBN", "BN2d", "BatchNorm2d", "SyncBatchNorm") else name


def _related(first: Any, second: Any) -> bool:
    """Whether one class is a subclass of the other."""
    both = inspect.isclass(first) and inspect.isclass(second)
    return both and (issubclass(first, second) or issubclass(second, first))


def _default(kind: Any, key: str) -> Any:
    """The value that the class takes when a config leaves ``key`` out."""
    for base in getattr(kind, "__mro__", ()):
        if parameter := inspect.signature(base.__init__).parameters.get(key):
            return parameter.default
    return _UNKNOWN
