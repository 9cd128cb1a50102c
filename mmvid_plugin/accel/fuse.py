"""A faster copy of a model, for inference.

Batch norms are folded into the convolutions before them, and weights are cast once. On a CPU they
are also packed for oneDNN, which then computes the ReLU in the same pass.

Layers are merged only inside blocks whose ``forward`` is known to run them one after the other.
Any other block keeps its structure, and only its single layers are replaced.
"""

from copy import deepcopy
from typing import Any, NoReturn, TypeVar

from torch import nn

from ..compat.allocator import reuse_freed_memory
from ..models.drconv import DRConv
from ..models.layers import Linear
from .layers import CachedDRConv, FusedConv2d, PackedLinear
from .layout import forward_name, use_channels_last

Model = TypeVar("Model", bound=nn.Module)

# Blocks that run a convolution, a norm and an activation in turn, with those layers' names.
_HF = "transformers.models."
_HF_BACKBONE, _HF_NECK = ("convolution", "normalization", "activation"), ("conv", "norm")
_CONV_NORM_BLOCKS = {
    f"{_HF}resnet.modeling_resnet.ResNetConvLayer.forward": _HF_BACKBONE,
    f"{_HF}resnet.modeling_resnet.ResNetShortCut.forward": _HF_BACKBONE[:2],
    f"{_HF}rt_detr.modeling_rt_detr_resnet.RTDetrResNetConvLayer.forward": _HF_BACKBONE,
    f"{_HF}rt_detr.modeling_rt_detr_resnet.RTDetrResNetShortCut.forward": _HF_BACKBONE[:2],
    f"{_HF}hgnet_v2.modeling_hgnet_v2.HGNetV2ConvLayer.forward": _HF_BACKBONE,
    f"{_HF}rt_detr.modeling_rt_detr.RTDetrConvNormLayer.forward": _HF_NECK,
    f"{_HF}rt_detr_v2.modeling_rt_detr_v2.RTDetrV2ConvNormLayer.forward": _HF_NECK,
    f"{_HF}d_fine.modeling_d_fine.DFineConvNormLayer.forward": _HF_NECK,
}
_RESNET_BLOCKS = {
    f"{source}.{block}.forward"
    for source in ("mmdet.models.backbones.resnet", "timm.models.resnet")
    for block in ("BasicBlock", "Bottleneck")
}
# These use their layers' weights directly, without calling the layers.
_LEFT_ALONE = ("mmcv.ops.", "mmdet.models.dense_heads.tood_head.TaskDecomposition.")


def fuse(model: Model) -> Model:
    """Return a faster copy of ``model`` in eval mode, with the same results up to rounding.

    The copy shares nothing with ``model``, and refuses to load weights: change the original and
    fuse it again.
    """
    copy = deepcopy(model).requires_grad_(False)
    copy.eval()
    # A model whose own weights are channels-last has chosen its layout already.
    contiguous = all(parameter.is_contiguous() for parameter in copy.parameters())
    if all(parameter.is_cpu for parameter in copy.parameters()):
        reuse_freed_memory()
    fused: Any = _fused(copy)
    if contiguous:
        use_channels_last(fused)
    for module in fused.modules():
        module.training = False
        module._register_load_state_dict_pre_hook(_refuse_weights)
    return fused


def _refuse_weights(*args: Any) -> NoReturn:
    raise RuntimeError("a fused model cannot load weights: load them into the original model")


def _fused(module: nn.Module) -> nn.Module:
    """The faster form of ``module``, which may be changed on the way."""
    if _is_conv(module):
        return FusedConv2d(module)
    if type(module) in (nn.Linear, Linear) and not _has_hooks(module):
        return PackedLinear(module)  # type: ignore[arg-type]
    if type(module) is DRConv and not _has_hooks(module):
        return CachedDRConv(module)
    if isinstance(module, CachedDRConv) or forward_name(module).startswith(_LEFT_ALONE):
        return module
    for names in _layer_chains(module):
        _merge(module, names)
    for name, child in list(module._modules.items()):
        if child is not None:
            module.add_module(name, _fused(child))
    return module


def _layer_chains(module: Any) -> list[tuple[str, ...]]:
    """The names of children that ``module`` runs in turn, each on the output of the one before."""
    name = forward_name(module)
    if name in _CONV_NORM_BLOCKS:
        return [_CONV_NORM_BLOCKS[name]]
    if name in _RESNET_BLOCKS:  # mmdet names a norm after its kind
        return [(f"conv{i}", getattr(module, f"norm{i}_name", f"bn{i}")) for i in (1, 2, 3)]
    if name == "mmcv.cnn.bricks.conv_module.ConvModule.forward":
        plain = (
            module.order == ("conv", "norm", "act") and not module.efficient_conv_bn_eval_forward
        )
        norm = (module.norm_name,) if module.with_norm else ()
        return [("conv", *norm, "activate")] if plain else []
    if name == "mmdet.models.backbones.resnet.ResNet.forward":
        return [] if module.deep_stem else [("conv1", module.norm1_name, "relu")]
    names = tuple(module._modules)
    if name == "timm.models._features.FeatureListNet.forward":  # taps its stem after act1
        return [names[:3]] if names[:3] == ("conv1", "bn1", "act1") else []
    if type(module).forward is nn.Sequential.forward:
        return [names[i : i + 3] for i in range(len(names))]
    return []


def _merge(block: nn.Module, names: tuple[str, ...]) -> None:
    """If the chain starts with a convolution, let it do the work of the norm and ReLU after it."""
    conv, *rest = (block._modules.get(name) for name in names)
    if not _is_conv(conv):
        return
    norm = rest.pop(0) if rest and _is_fixed_norm(rest[0]) else None
    relu = bool(rest) and _is_relu(rest[0])
    block.add_module(names[0], FusedConv2d(conv, norm, relu))
    for name in names[1 : 1 + (norm is not None) + relu]:
        block.add_module(name, nn.Identity())


def _has_hooks(module: Any) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))


def _is_conv(layer: Any) -> bool:
    if type(layer) is not nn.Conv2d or _has_hooks(layer):
        return False
    return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


def _is_relu(layer: Any) -> bool:
    return type(layer) is nn.ReLU and not _has_hooks(layer)


def _is_fixed_norm(layer: Any) -> bool:
    """Whether ``layer`` is a batch norm with stored statistics, and does nothing else."""
    if layer is None or _has_hooks(layer):
        return False
    if type(layer).forward in (nn.BatchNorm2d.forward, nn.SyncBatchNorm.forward):
        return layer.running_mean is not None
    return type(layer).__name__.endswith("FrozenBatchNorm2d")  # each library has its own
