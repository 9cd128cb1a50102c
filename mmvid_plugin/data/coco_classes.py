"""COCO's class names, for code that runs without mmdet."""

from collections.abc import Sequence

from .class_names import name_key

_NAMES = (
    "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, "
    "fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, "
    "elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, "
    "skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, "
    "tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, "
    "sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, "
    "potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, "
    "cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, "
    "teddy bear, hair drier, toothbrush"
)
COCO = tuple(_NAMES.split(", "))  # in order of id

VOC_TO_COCO = dict(
    aeroplane="airplane",
    diningtable="dining table",
    motorbike="motorcycle",
    pottedplant="potted plant",
    sofa="couch",
    tvmonitor="tv",
)

# What other data sets call COCO's classes: PASCAL VOC, MOTChallenge and ImageNet VID.
_SYNONYMS = VOC_TO_COCO | {
    "pedestrian": "person",
    "cattle": "cow",
    "domestic cat": "cat",
    "watercraft": "boat",
}


def synonyms(model_classes: Sequence[str], data_classes: Sequence[str]) -> dict[str, str]:
    """Map the model's classes to the data's, where the data uses another word for the class.

    For a COCO model on MOTChallenge, that is ``{"person": "pedestrian"}``.
    """
    known, present = (set(map(name_key, names)) for names in (model_classes, data_classes))
    meanings = {
        _SYNONYMS.get(name_key(name)): name for name in data_classes if name_key(name) not in known
    }
    return {own: meanings[own] for own in model_classes if own in meanings and own not in present}
