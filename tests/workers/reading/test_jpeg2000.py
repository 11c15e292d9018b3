import io
import struct

import numpy as np
import pytest
from PIL import Image

from tests.records import encoded, iso_2011
from tests.support import eye
from workers.errors import UnreadableInput
from workers.reading.pictures import read_pictures

SIZE, STYLE, TILE = b"\xff\x51", b"\xff\x52", b"\xff\x90"


def saved(image, **options):
    image.save(file := io.BytesIO(), "JPEG2000", **options)
    return file.getvalue()


def flat(side=1400, mode="L", **options):
    return saved(Image.new(mode, (side, side), "grey"), **options)


def overwritten(data, marker, offset, new):
    at = data.index(marker) + offset
    return data[:at] + new + data[at + len(new) :]


def inserted(data, segment, in_tile=False):
    """A bare codestream with one more segment in its main header, or in its only tile's."""
    at = data.index(TILE)
    if in_tile:
        # A tile of length 0 runs to the end.
        data, at = overwritten(data, TILE, 6, bytes(4)), at + 12
    return data[:at] + segment + data[at:]


SMALL_BLOCKS = STYLE + bytes.fromhex("000c 00 00 0001 00 05 00 00 00 01")
SMALL_BLOCKS_IN_ONE_COMPONENT = bytes.fromhex("ff53 0009 00 00 05 00 00 00 01")
COSTLY = {
    "small blocks": (lambda: flat(codeblock_size=(4, 4)), "code blocks"),
    "bare codestream": (lambda: flat(codeblock_size=(4, 4), no_jp2=True), "code blocks"),
    "small precincts": (lambda: flat(precinct_size=(8, 8), num_resolutions=2), "code blocks"),
    "many components": (lambda: flat(700, "RGBA", codeblock_size=(4, 4)), "code blocks"),
    "a tile's style": (lambda: inserted(flat(no_jp2=True), SMALL_BLOCKS, True), "code blocks"),
    "a component's style": (
        lambda: inserted(flat(no_jp2=True), SMALL_BLOCKS_IN_ONE_COMPONENT),
        "code blocks",
    ),
    "small tiles": (lambda: flat(280, tile_size=(4, 4), num_resolutions=1), "tiles"),
    "many layers": (lambda: overwritten(flat(), STYLE, 6, b"\xff\xff"), "layers"),
    "many samples": (
        lambda: overwritten(flat(64, "RGBA", no_jp2=True), SIZE, 6, struct.pack(">II", 2900, 2900)),
        "samples",
    ),
}


@pytest.mark.parametrize("form", COSTLY)
def test_a_small_file_that_would_take_much_memory_is_refused(form):
    write, cause = COSTLY[form]
    with pytest.raises(UnreadableInput, match=f"JPEG 2000 .*{cause}.*; the limit is"):
        read_pictures(write())


def test_the_limits_hold_inside_a_record(monkeypatch):
    monkeypatch.setattr("tests.records.encoded", lambda *_: flat(codeblock_size=(4, 4)))
    with pytest.raises(UnreadableInput, match="code blocks; the limit is"):
        read_pictures(iso_2011([("left", eye(0))], "JPEG2000"))


def test_a_style_cannot_hide_in_an_unknown_segment():
    hidden = b"\xff\x6f" + struct.pack(">H", 13) + SMALL_BLOCKS_IN_ONE_COMPONENT
    with pytest.raises(UnreadableInput, match="extension of JPEG 2000"):
        read_pictures(inserted(flat(no_jp2=True), hidden))


def test_a_second_codestream_is_not_passed_over():
    data = encoded(eye(0), "JPEG2000")
    with pytest.raises(UnreadableInput, match="2 JPEG 2000 codestreams"):
        read_pictures(data + data[data.index(b"jp2c") - 4 :])


@pytest.mark.parametrize(
    "options",
    [
        {"codeblock_size": (4, 4)},
        {"tile_size": (64, 64), "plt": True, "comment": "a camera"},
        {"precinct_size": (64, 64), "progression": "RPCL", "no_jp2": True},
        {"quality_layers": [80, 40, 20, 10, 0]},
        {"offset": (3, 5), "tile_offset": (1, 2), "tile_size": (256, 256)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_eye_is_read_however_it_was_coded(options):
    data = saved(Image.fromarray(eye(0)), **options)
    assert np.array_equal(read_pictures(data)[0].pixels, Image.open(io.BytesIO(data)))


def test_damaged_headers_are_read_or_refused_with_a_cause():
    whole, random, refused = flat(64, tile_size=(32, 32)), np.random.default_rng(0), 0
    for _ in range(500):
        data = np.frombuffer(whole, np.uint8).copy()
        data[random.integers(len(data), size=2)] = random.integers(256, size=2)
        try:
            assert read_pictures(data.tobytes())[0].pixels.ndim == 2
        except UnreadableInput:
            refused += 1
    assert refused > 100
