"""Writing ISO/IEC 19794-6 records and CBEFF, field by field and apart from the readers."""

import base64
import io
import struct

from PIL import Image

from tests.support import eye

LABELS = {None: 0, "right": 1, "left": 2}


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def upload(identity, visit=0, field="image"):
    return field, (f"eye {identity}.png", encoded(eye(identity, visit)))


def _flipped(pixels, mirrored, upside_down):
    """The pixels as stored, and the properties that say so."""
    stored = pixels[:: -1 if upside_down else 1, :: -1 if mirrored else 1]
    return stored, 1 + mirrored | (1 + upside_down) << 2


def iso_2011(eyes, kind="PNG", mirrored=False, upside_down=False, qualities=1, length=None, pad=0):
    """`eyes` lists labels with their pixels."""
    body = b""
    for number, (label, pixels) in enumerate(eyes, 1):
        pixels, properties = _flipped(pixels, mirrored, upside_down)
        data = (
            pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
            if kind == "raw"
            else encoded(pixels, kind)
        )
        code = {"raw": 2, "JPEG2000": 10, "PNG": 14}[kind]
        fields = bytes(14) + bytes([qualities]) + bytes(5 * qualities)
        fields += struct.pack(">H4B", number, LABELS[label], 1, code, properties)
        fields += struct.pack(">HHB18xI", *pixels.shape[1::-1], 8 * pixels.itemsize, len(data))
        whole = fields + data + bytes(pad)
        body += struct.pack(">I", len(whole) + 4 if length is None else length) + whole
    return b"IIR\x00020\x00" + struct.pack(">IHBB", 16 + len(body), len(eyes), 0, len(eyes)) + body


def iso_2005(eyes, kind="JPEG2000", mirrored=False, upside_down=False, polar=0):
    body = b""
    for label, pixels in eyes:
        pixels, properties = _flipped(pixels, mirrored, upside_down)
        data = pixels.tobytes() if kind == "raw" else encoded(pixels, "JPEG2000")
        body += struct.pack(">BHHB4xI", LABELS[label], 1, 1, 80, len(data)) + data
    code = {"raw": 2, "JPEG-LS": 10, "JPEG2000": 14}[kind]
    sizes = (45 + len(body), len(eyes), 45, properties, code, *pixels.shape[1::-1], 8, polar)
    return b"IIR\x00010\x00" + struct.pack(">I2xBHH2xHHHBB16x", *sizes) + body


def cbeff(eyes, encode=base64.b64encode):
    """A finger comes first. An eye whose pixels are None is missing."""
    samples = [("Finger", "Left Thumb", 7, b"FIR\0020\0")]
    samples += [("Iris", e.title(), 9, None if p is None else iso_2011([(e, p)])) for e, p in eyes]
    birs = "".join(
        f"<BIR><BDBInfo><Format><Type>{layout}</Type></Format><Type>{kind}</Type>"
        f"<Subtype>{subtype}</Subtype></BDBInfo>"
        f"{f'<BDB>{encode(data).decode()}</BDB>' if data else ''}</BIR>"
        for kind, subtype, layout, data in samples
    )
    return f'<BIR xmlns="http://standards.iso.org/iso-iec/19785/-3/ed-2/">{birs}</BIR>'.encode()
