"""How class names are matched, and the classes of the benchmark data sets."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import compress

import numpy as np

# WordNet id -> name, in the order that published ImageNet VID checkpoints use.
IMAGENET_VID = {
    "n02691156": "airplane",
    "n02419796": "antelope",
    "n02131653": "bear",
    "n02834778": "bicycle",
    "n01503061": "bird",
    "n02924116": "bus",
    "n02958343": "car",
    "n02402425": "cattle",
    "n02084071": "dog",
    "n02121808": "domestic_cat",
    "n02503517": "elephant",
    "n02118333": "fox",
    "n02510455": "giant_panda",
    "n02342885": "hamster",
    "n02374451": "horse",
    "n02129165": "lion",
    "n01674464": "lizard",
    "n02484322": "monkey",
    "n03790512": "motorcycle",
    "n02324045": "rabbit",
    "n02509815": "red_panda",
    "n02411705": "sheep",
    "n01726692": "snake",
    "n02355227": "squirrel",
    "n02129604": "tiger",
    "n04468005": "train",
    "n01662784": "turtle",
    "n04530566": "watercraft",
    "n02062744": "whale",
    "n02391049": "zebra",
}


def name_key(name: str) -> str:
    """The same text for all spellings of a class: ``Traffic_light`` and ``traffic light``.

    Letter case does not count, nor whether words are joined by spaces, underscores or hyphens.
    """
    text = unicodedata.normalize("NFC", name).casefold().strip()
    return re.sub(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])", " ", text)


def name_indices(names: Iterable[str], among: Sequence[str]) -> np.ndarray:
    """The position of each class name in ``among``, or -1. The exact spelling is preferred."""
    exact = {name: i for i, name in enumerate(among)}
    by_key = {name_key(name): i for i, name in reversed(list(enumerate(among)))}
    return np.array([exact.get(n, by_key.get(name_key(n), -1)) for n in names], np.int64)


def unmatched_names(names: Collection[str], among: Sequence[str]) -> list[str]:
    """Those of ``names`` that ``among`` has in no spelling."""
    return list(compress(names, name_indices(names, among) < 0))
