"""Finding a Hugging Face detector's files, and what they say of its classes and its input."""

from contextlib import suppress
from pathlib import Path

from ..data.coco_classes import COCO, VOC_TO_COCO
from ..utils.errors import UserError
from ..utils.files import read_json

SCHEME = "hf://"
_SETTINGS = ["config.json", "preprocessor_config.json"]
_WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")  # in order of preference


def names_model(name: str) -> bool:
    return name.startswith(SCHEME) or Path(name, "config.json").is_file()


def model_folder(name: str) -> Path:
    """The local folder of ``hf://OWNER/NAME``, downloaded on first use, or the folder ``name``."""
    folder = _download(name) if name.startswith(SCHEME) else Path(name).expanduser()
    if missing := _missing_file(folder):
        raise UserError(f"{name} is not a Hugging Face detector: it has no {missing}")
    return folder


def model_files(folder: Path) -> list[Path]:
    """The settings and the weights."""
    return sorted(file for pattern in (*_SETTINGS, *_WEIGHTS) for file in folder.glob(pattern))


def read_settings(folder: Path, file: str) -> dict:
    return read_json(folder / file, dict, "the settings of a Hugging Face model")


def is_detr(folder: Path) -> bool:
    """Whether the model is the original DETR, and not a relative such as RT-DETR."""
    return read_settings(folder, "config.json").get("model_type") == "detr"


def class_columns(folder: Path) -> dict[str, int]:
    """Each class's name, and its column in the model's logits.

    Models trained on COCO get COCO's 80 names. Some have 91 columns, of which 11 were never
    trained, and some spell six of the names as PASCAL VOC does.
    """
    labels = read_settings(folder, "config.json").get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
    names = dict(sorted((int(column), str(name)) for column, name in labels.items()))
    as_coco = {VOC_TO_COCO.get(name, name): column for column, name in names.items()}
    if len(names) in (80, 91) and as_coco.keys() >= set(COCO):
        return {name: as_coco[name] for name in sorted(COCO, key=as_coco.__getitem__)}
    columns: dict[str, int] = {}
    for column, name in names.items():
        if name != "N/A":
            columns[f"{name} ({column})" if name in columns else name] = column
    return columns


def fixed_input_size(folder: Path) -> tuple[int, int] | None:
    """The width and height that the model was trained at, unless it takes images of any shape."""
    size = read_settings(folder, "preprocessor_config.json").get("size")
    fixed = isinstance(size, dict) and size.get("width") and size.get("height")
    return (size["width"], size["height"]) if fixed else None  # type: ignore[index]


def _missing_file(folder: Path) -> str | None:
    for file in _SETTINGS:
        if not (folder / file).is_file():
            return file
    return None if any(any(folder.glob(pattern)) for pattern in _WEIGHTS) else "weights"


def _download(name: str) -> Path:
    """Only settings and weights are fetched, never code. A cached model needs no network."""
    from huggingface_hub import snapshot_download

    repository = name.removeprefix(SCHEME)
    try:
        with suppress(FileNotFoundError):
            cached = snapshot_download(repository, allow_patterns=_SETTINGS, local_files_only=True)
            if not _missing_file(Path(cached)):
                return Path(cached)
        for weights in _WEIGHTS:
            folder = Path(snapshot_download(repository, allow_patterns=[*_SETTINGS, weights]))
            if any(folder.glob(weights)):
                break
    except Exception as error:  # the kinds differ between versions of the client
        raise UserError(
            f"cannot download {name} ({type(error).__name__}). Check the name and the network, or "
            "give --model a folder that holds the model's files"
        ) from error
    return folder
