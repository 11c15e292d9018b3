"""What a JPEG 2000 file would cost to decode, from its headers (ITU-T T.800, annexes A and I).

The decoder sets memory aside for every tile and code block that the headers declare, even those
that hold no data, so neither the file's size nor its pixels bound that memory.
"""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workers.errors import UnreadableInput
from workers.reading.limits import (
    MAX_CODE_BLOCKS,
    MAX_CODE_SEGMENTS,
    MAX_HEADERS,
    MAX_PIXELS,
    MAX_TILES,
    limit,
)

_START_OF_CODESTREAM = b"\xff\x4f"
#: The standard's markers: size, coding style, one component's style, start of tile, start of data.
_SIZ, _COD, _COC, _SOT, _SOD = 0xFF51, 0xFF52, 0xFF53, 0xFF90, 0xFF93
#: CAP, TLM, PLM, PLT, CPF, QCD, QCC, RGN, POC, PPM, PPT, CRG and COM, which set no cost. OpenJPEG
#: looks for markers inside a segment that it does not know, so no others can be passed over.
_PASSED_OVER = {0xFF00 | low for low in bytes.fromhex("50 55 57 58 59 5c 5d 5e 5f 60 61 63 64")}
#: In these styles of code block, each coding pass may be a segment of its own.
_BYPASS_OR_TERMINATE = 0b101
#: The most coding passes that one quality layer can add to a code block.
_PASSES = 164
#: A precinct's height and width when none is given, as two powers of 2 in a byte.
_WHOLE_PRECINCT = 0xFF


@dataclass(frozen=True)
class _Grid:
    pixels: int
    components: int
    depth: int
    tiles: int
    tile_size: tuple[int, int]


def require_affordable(data: bytes) -> None:
    """Raise UnreadableInput if decoding would take too much memory."""
    segments = list(_header_segments(data))
    grid = _grid(segments[0][1])
    limit(grid.pixels * grid.components, MAX_PIXELS, "JPEG 2000 samples (pixels times channels)")
    limit(grid.tiles, MAX_TILES, "JPEG 2000 tiles")
    # A style is a flag for precincts, then the levels, the blocks' size and the precincts' sizes.
    styles = {(body[0] & 1, body[5:]) for marker, body in segments if marker == _COD}
    styles |= {(body[1] & 1, body[2:]) for marker, body in segments if marker == _COC}
    blocks = 0
    # Any tile or component may have any of the styles, and the decoder keeps what each took.
    for has_precincts, style in styles:
        blocks += grid.tiles * grid.components * _blocks_in_tile(grid, style, has_precincts)
        limit(blocks, MAX_CODE_BLOCKS, "JPEG 2000 code blocks")
    layers = max((int.from_bytes(b[2:4]) for marker, b in segments if marker == _COD), default=1)
    passes = _PASSES if any(style[3] & _BYPASS_OR_TERMINATE for _, style in styles) else 1
    limit(blocks * layers * passes, MAX_CODE_SEGMENTS, "JPEG 2000 code block layers")


def bit_depth(data: bytes) -> int:
    """The bits in a sample of the first component."""
    return _grid(next(_header_segments(data))[1]).depth


def _grid(size_segment: bytes) -> _Grid:
    right, bottom, left, top, tile_width, tile_height, tile_left, tile_top, components, depth = (
        struct.unpack_from(">2x8IHB", size_segment)
    )
    width, height = right - left, bottom - top
    empty = min(width, height, tile_width, tile_height, components) < 1
    if empty or tile_left > left or tile_top > top:
        raise ValueError("its JPEG 2000 header gives an impossible size")
    across, down = (right - tile_left) / tile_width, (bottom - tile_top) / tile_height
    tiles = math.ceil(across) * math.ceil(down)
    tile_size = min(width, tile_width), min(height, tile_height)
    return _Grid(width * height, components, (depth & 0x7F) + 1, tiles, tile_size)


def _blocks_in_tile(grid: _Grid, style: bytes, has_precincts: int) -> int:
    """All sizes here are powers of 2. A code block is never larger than its precinct."""
    levels, block_width, block_height = style[0], style[1] + 2, style[2] + 2
    width, height = grid.tile_size
    blocks = 0
    for resolution in range(levels + 1):
        precinct = style[5 + resolution] if has_precincts else _WHOLE_PRECINCT
        # Above the lowest, a resolution is three bands of half its width and height.
        bands, halved = (3, 1) if resolution else (1, 0)
        across = math.ceil(
            width / 2 ** (levels - resolution + min(block_width + halved, precinct & 0xF))
        )
        down = math.ceil(
            height / 2 ** (levels - resolution + min(block_height + halved, precinct >> 4))
        )
        blocks += bands * across * down
    return blocks


def _header_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The segments that set a cost, from the main header and every tile's. SIZ is first."""
    stream = io.BytesIO(data)
    stream.seek(_find_codestream(data))
    if _read(stream, ">2sH") != (_START_OF_CODESTREAM, _SIZ):
        raise ValueError("its JPEG 2000 codestream has no header")
    yield _SIZ, _body(stream)
    end_of_tile = None
    for _ in range(MAX_HEADERS):
        start, (marker,) = stream.tell(), _read(stream, ">H")
        if marker in (_COD, _COC):
            yield marker, _body(stream)
        elif marker in _PASSED_OVER:
            _body(stream)
        elif marker == _SOT:
            (length,) = struct.unpack_from(">2xI", _body(stream))
            # The last part of a tile need not give its length.
            end_of_tile = start + length if length else len(data)
        elif marker == _SOD and end_of_tile:
            stream.seek(end_of_tile)
        else:
            raise ValueError(f"it is damaged, or uses an extension of JPEG 2000 ({marker:04X})")
        if stream.tell() == end_of_tile and data[end_of_tile : end_of_tile + 2] != _SOT.to_bytes(2):
            return
    raise UnreadableInput(f"it has too many JPEG 2000 headers; the limit is {MAX_HEADERS:,}")


def _find_codestream(data: bytes) -> int:
    """A file is a bare codestream, or a row of boxes of which one holds it."""
    if data.startswith(_START_OF_CODESTREAM):
        return 0
    stream, found = io.BytesIO(data), list[int]()
    for _ in range(MAX_HEADERS):
        start, (length, kind) = stream.tell(), _read(stream, ">I4s")
        if length == 1:
            (length,) = _read(stream, ">Q")
        if kind == b"jp2c":
            found.append(stream.tell())
        # A length of 0 means the rest of the file. A box's own header takes up to 16 bytes.
        if length < 8 or start + length + 16 > len(data):
            break
        stream.seek(start + length)
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} JPEG 2000 codestreams, where one is expected")
    return found[0]


def _body(stream: io.BytesIO) -> bytes:
    """A segment's length counts its own two bytes."""
    (length,) = _read(stream, ">H")
    return bytes(_read(stream, f"{max(0, length - 2)}s")[0])


def _read(stream: io.BytesIO, layout: str) -> tuple[Any, ...]:
    size = struct.calcsize(layout)
    if len(chunk := stream.read(size)) < size:
        raise ValueError("its JPEG 2000 headers are cut short")
    return struct.unpack(layout, chunk)
