import random
from collections import Counter

import numpy as np
import pytest
from mmdet.registry import DATASETS
from mmengine.dataset import DefaultSampler

from mmvid_plugin.data.datasets import ImageNetVIDDataset, ReferenceFrameSampler, VideoDetDataset
from mmvid_plugin.utils.balancing import assign_videos
from mmvid_plugin.utils.errors import UserError

from ..helpers import cocovid, save

BOX = (10, 10, 20, 30)
CAT, DOG = ("cat", 1, BOX), ("dog", 0, (40, 10, 20, 30))


def dataset(content, sampler=None, **options):
    return VideoDetDataset(save(content), pipeline=[sampler] if sampler else [], **options)


def frame_ids(data):
    return [
        tuple(frame["frame_id"] for frame in clip)
        for clip in map(data.__getitem__, range(len(data)))
    ]


def pairs(**options):
    return dict(type="PairFrameSampler", **options)


def test_frames_are_in_time_order_whatever_the_rows_and_ids():
    content = cocovid([[[CAT]] * 4, [[DOG]] * 2])
    for image in content["images"]:
        image["frame_id"] = 1 + 5 * image["frame_id"]
    random.Random(1).shuffle(content["images"])
    assert frame_ids(dataset(content, pairs())) == [(1, 6), (6, 11), (11, 16), (1, 6)]


def test_classes_are_matched_by_name():
    for in_file in (("cat", "dog", "fox"), ("fox", "dog", "cat")):
        content = cocovid([[[CAT, DOG, ("fox", 2, BOX)]]], in_file)
        assert dataset(content, metainfo=dict(classes=["dog", "emu", "cat"])).get_cat_ids(0) == [
            2,
            0,
        ]


def test_imagenet_vid_uses_the_published_order():
    data = ImageNetVIDDataset(save(cocovid([[[DOG]]], ("dog",))))
    assert len(data.metainfo["classes"]) == 30 and data.get_cat_ids(0) == [8]


def test_classes_that_match_nothing_are_listed():
    with pytest.raises(UserError, match=r"\['cat', 'dog'\].*\['Kitten'\]"):
        dataset(cocovid([[[CAT]]]), metainfo=dict(classes=("Kitten",)))


def test_a_bare_string_is_one_class():
    assert dataset(cocovid([[[CAT]]]), metainfo=dict(classes="cat")).metainfo["classes"] == ("cat",)


def test_track_zero_is_a_track():
    clip = dataset(cocovid([[[CAT, DOG], [("cat", 5, BOX), DOG]]]), pairs())[0]
    assert [[o["instance_id"] for o in frame["instances"]] for frame in clip] == [[1, 0], [5, 0]]


def test_pairs_share_a_track_and_its_label():
    video = [[CAT], [CAT], [], [CAT], [("dog", 1, BOX)], [DOG], [CAT, DOG]]
    assert frame_ids(dataset(cocovid([video]), pairs())) == [(0, 1), (5, 6)]
    assert frame_ids(dataset(cocovid([video]), pairs(gap=3))) == [(0, 3), (3, 6)]


def test_pairs_skip_unlabelled_frames():
    content = cocovid([[[CAT], [], [CAT]]])
    content["images"][1]["is_labeled"] = False
    assert frame_ids(dataset(content, pairs())) == [(0, 2)]
    assert len(dataset(content, test_mode=True)) == 2


def test_thirty_key_frames_a_video_are_evenly_spaced():
    data = dataset(cocovid([[[CAT]] * 301, [[CAT]] * 4]), pairs(key_frames_per_video=30))
    assert frame_ids(data) == [(t, t + 1) for t in (*range(5, 300, 10), 0, 1, 2)]


def test_marked_frames_are_the_key_frames_in_training_only():
    content = cocovid([[[CAT]] * 5])
    content["images"][2]["is_vid_train_frame"] = True
    assert frame_ids(dataset(content, pairs())) == [(2, 3)]
    assert len(dataset(content, test_mode=True)) == 5


def test_without_ids_detection_trains_and_none_is_invented(capsys):
    data = dataset(cocovid([[[("cat", None, BOX)]] * 2]), pairs())
    assert frame_ids(data) == [(0, 1), (1, 1)]
    assert data[0][0]["instances"][0]["instance_id"] == -1
    assert "correlation loss" in capsys.readouterr().err


@pytest.mark.parametrize("sampler", [pairs(), dict(type="ReferenceFrameSampler")])
def test_stills_mix_in_as_their_own_references(sampler):
    stills = cocovid([[[("cat", None, BOX)]] * 3])
    for image in stills["images"]:
        del image["video_id"], image["frame_id"]
        image["file_name"] = f"still{image['id']}.png"
    files = [save(cocovid([[[CAT]] * 3, [[DOG]]]), "v.json"), save(stills, "s.json")]
    parts = [dict(type="VideoDetDataset", ann_file=file, pipeline=[sampler]) for file in files]
    mixed = DATASETS.build(dict(type="ConcatDataset", datasets=parts))
    clips = [[frame["img_path"] for frame in mixed[i]] for i in DefaultSampler(mixed, seed=0)]
    keys = Counter(clip[0] for clip in clips)
    assert set(keys.values()) == {1} and {
        "still1.png",
        "still2.png",
        "still3.png",
        "v2/0.png",
    } < set(keys)
    assert all((len(set(clip)) == 1) != clip[0].startswith("v1") for clip in clips)


def test_bad_boxes_are_dropped_and_counted(capsys):
    bad = [("cat", 2, (5, 5, -3, 4)), ("cat", 3, (5, 5, 4, 0)), ("cat", 4, (float("nan"), 5, 4, 4))]
    data = dataset(cocovid([[[CAT], [CAT, *bad]]]))
    assert [o["bbox"] for o in data[1]["instances"]] == [[10, 10, 30, 40]]
    assert (
        "annotations.json: dropped 3 inverted or empty boxes, the first in v1/1.png"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("table", "field", "value", "message"),
    [
        ("images", "id", 1, "image id 1 is used more than once"),
        ("images", "frame_id", 0, "frame_id 0 twice"),
        ("images", "frame_id", None, "no frame_id"),
        ("annotations", "image_id", 9, "unknown image_id 9"),
        ("annotations", "category_id", 9, "unknown category_id 9"),
        ("annotations", "bbox", [1, 2], r"annotations\[1\]\.bbox"),
        ("categories", "name", " ", "category 2 has no name"),
        ("categories", "name", "cat", "name cat is used more than once"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(table, field, value, message):
    content = cocovid([[[CAT], [CAT]]])
    content[table][1][field] = value
    with pytest.raises(UserError, match=rf"annotations\.json.*{message}"):
        dataset(content)


def test_random_references_are_uniform_over_the_other_frames():
    sampler = ReferenceFrameSampler()
    drawn = [sampler.references(range(5), 1) for _ in range(2000)]
    assert all(a != b for a, b in drawn)
    np.testing.assert_allclose(np.bincount(np.ravel(drawn)), [1000, 0, 1000, 1000, 1000], rtol=0.1)


@pytest.mark.parametrize(
    ("options", "length", "position", "expected"),
    [
        (dict(method="spread"), 201, 7, range(0, 201, 10)),
        (dict(method="spread", num_references=4), 2, 0, [0, 0, 1, 1]),
        (dict(method="window"), 1000, 503, range(400, 601, 10)),
        (dict(method="window"), 35, 34, [0, 10, 20, 30]),
        (dict(method="window"), 1, 0, [0]),
        (dict(method="live", num_references=3), 1000, 49, [20, 30, 40]),
    ],
)
def test_test_time_references(options, length, position, expected):
    assert ReferenceFrameSampler(**options).references(range(length), position) == list(expected)


def test_videos_are_shared_out_by_frames():
    lengths = np.array([10, 10, 100, 10, 40, 30])
    assert np.bincount(assign_videos(lengths, 2), lengths).tolist() == [100, 100]
