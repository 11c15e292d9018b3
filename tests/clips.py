"""Making video clips of grey frames."""

import io

import av

KINDS = {"mp4": "libx264", "avi": "mjpeg", "webm": "libvpx-vp9"}
_QUICKLY = {"deadline": "realtime", "preset": "veryfast"}


def clip(frames, kind="mp4", rate=10, codec=None):
    with av.open(file := io.BytesIO(), "w", format=kind) as container:
        stream = container.add_stream(codec or KINDS[kind], rate, _QUICKLY)
        (stream.height, stream.width), stream.bit_rate = frames[0].shape, 4_000_000
        stream.pix_fmt = "yuvj420p" if stream.codec_context.name == "mjpeg" else "yuv420p"
        for one in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(one, format="gray")))
        container.mux(stream.encode())
    return file.getvalue()
