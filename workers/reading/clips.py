"""The sharpest frames of a video clip, or of a burst in one file. A clip stays in memory."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import cv2
import numpy as np

from workers.arrays import GrayImage
from workers.errors import UnreadableInput
from workers.reading.limits import (
    MAX_CLIP_PIXELS,
    MAX_FRAME_PIXELS,
    MAX_FRAMES,
    MAX_SECONDS,
    limit,
)

#: A clip is cut into this many equal stretches, and the sharpest frame of each is looked at.
STRETCHES = 16
#: FFmpeg's names for the containers that are read, by the bytes at their start. It is told which
#: to use, so that no file is ever taken for a playlist.
_CONTAINERS = {(4, b"ftyp"): "mp4", (8, b"AVI "): "avi", (0, b"\x1a\x45\xdf\xa3"): "matroska"}
#: These share MP4's first bytes, and are images.
_IMAGE_BRANDS = (b"avif", b"avis", b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_CODECS = ("h264", "hevc", "vp8", "vp9", "libdav1d", "mpeg4", "mjpeg", "rawvideo", "ffv1")
#: Sharpness is judged on a copy that is no wider than this, which also hides the noise.
_JUDGED_WIDTH = 320


def container_of(head: bytes) -> str | None:
    found = (name for (at, mark), name in _CONTAINERS.items() if head.startswith(mark, at))
    return None if head[8:12] in _IMAGE_BRANDS else next(found, None)


def read_clip(data: bytes) -> list[GrayImage]:
    # PyAV is slow to import, and most runs read no clip.
    import av

    try:
        return sharpest(_frames(data), _count_frames(data))
    except av.FFmpegError as error:
        raise UnreadableInput(f"the clip is damaged or cut short: {error.strerror}") from None


def sharpest(frames: Iterable[GrayImage], count: int) -> list[GrayImage]:
    """Of `count` frames, which are not all held at once."""
    limit(count, MAX_FRAMES, "frames")
    stretches = itertools.groupby(
        enumerate(_within_limits(frames, count)), lambda pair: pair[0] * STRETCHES // count
    )
    return [max((frame for _, frame in some), key=_sharpness) for _, some in stretches]


def _within_limits(frames: Iterable[GrayImage], count: int) -> Iterator[GrayImage]:
    for frame in itertools.islice(frames, count):
        limit(frame.size, MAX_FRAME_PIXELS, "pixels in a frame")
        limit(frame.size * count, MAX_CLIP_PIXELS, "pixels in all its frames")
        yield frame


def _sharpness(frame: GrayImage) -> float:
    step = -(-frame.shape[1] // (2 * _JUDGED_WIDTH))
    small = cv2.pyrDown(np.ascontiguousarray(frame[::step, ::step]))
    return cv2.norm(cv2.Laplacian(small, cv2.CV_16S))


def _count_frames(data: bytes) -> int:
    """Without decoding any, as not every container says how many it has."""
    with _opened(data) as container:
        stream = _video_of(container)
        limit(stream.width * stream.height, MAX_FRAME_PIXELS, "pixels in a frame")
        packets = itertools.islice((p for p in container.demux(stream) if p.size), MAX_FRAMES + 1)
        times = [float((packet.pts or 0) * packet.time_base) for packet in packets]
    if not times:
        raise UnreadableInput("the clip has no frames")
    if len(times) > MAX_FRAMES or max(times) - min(times) > MAX_SECONDS:
        raise UnreadableInput(
            f"the clip is too long; the limit is {MAX_SECONDS} seconds and {MAX_FRAMES:,} frames"
        )
    return len(times)


def _frames(data: bytes) -> Iterator[GrayImage]:
    with _opened(data) as container:
        stream = _video_of(container)
        # A frame may be larger than the clip's header says.
        stream.codec_context.options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
        stream.codec_context.thread_count, frame = 1, None
        for frame in container.decode(stream):
            grey = np.rot90(frame.to_ndarray(format="gray"), round(frame.rotation / 90))
            yield np.ascontiguousarray(grey)
        if not frame:
            raise UnreadableInput("the clip is damaged: no frame of it can be decoded")


def _opened(data: bytes) -> Any:
    import av

    options = {"codec_whitelist": ",".join(_CODECS), "max_pixels": str(2 * MAX_FRAME_PIXELS)}
    return av.open(
        io.BytesIO(data),
        format=container_of(data),
        options=options,
        container_options={"protocol_whitelist": "none"},
        io_open=_refuse_to_open,
        metadata_errors="replace",
    )


def _refuse_to_open(*_: object) -> NoReturn:
    raise UnreadableInput("the clip refers to another file, which is not opened")


def _video_of(container: Any) -> Any:
    if not container.streams.video:
        raise UnreadableInput("the clip has no video")
    stream = container.streams.best("video") or container.streams.video[0]
    if not stream.codec_context or stream.codec_context.name not in _CODECS:
        raise UnreadableInput("the clip's codec is not read: save it as H.264, VP9 or Motion JPEG")
    return stream
