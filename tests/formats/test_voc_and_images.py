"""VOC's track ids, and the sizes that are read from images' headers."""

from pathlib import Path

import pytest
from PIL import ExifTags, Image

from mmvid_plugin.data.formats.footage import describe_image
from mmvid_plugin.video.image_files import read_image

from ..helpers import voc_xml, write_text
from .samples import OUT, save_frames


def test_a_negative_track_id_in_voc_is_no_track(mmvid, contents):
    save_frames("in/{}.jpg", [0, 1])
    for n in (0, 1):
        write_text(f"in/{n}.xml", voc_xml(("car", n, 5, 20, 20, "<trackid>-1</trackid>")))
    mmvid("convert", "voc", "in", *OUT)
    assert [track for _, _, track, _ in contents()] == [-1, -1]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_turned_image_has_the_size_that_it_is_read_at(suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (64, 48)).save(path := Path(f"a.{suffix}"), exif=exif)
    described = describe_image(path)
    assert (described.height, described.width) == read_image(path).shape[:2]
