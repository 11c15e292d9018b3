"""Writing ISO/IEC 19794-6, CBEFF and ANSI/NIST records, by code apart from the readers."""

import base64
import io
import struct

import numpy as np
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


def tagged(record_type, fields, digits=3):
    """An ANSI/NIST record, whose length counts its own digits. A field of None is left out."""

    def field(number, value):
        text = value if isinstance(value, bytes) else str(value).encode()
        return f"{record_type}.{number:0{digits}}:".encode() + text

    rest = b"".join(b"\x1d" + field(n, v) for n, v in sorted(fields.items()) if v is not None)
    length = len(rest)
    while length != len(record := field(1, length) + rest + b"\x1c"):
        length = len(record)
    return record


def type_17(label, pixels, kind="PNG", mirrored=False, upside_down=False, changed=None):
    """An iris record's fields. Pixels of None are a missing eye's."""
    if pixels is None:
        return {2: 1, 3: LABELS[label], 28: "MA"}
    pixels, _ = _flipped(pixels, mirrored, upside_down)
    planes = np.atleast_3d(pixels).transpose(2, 0, 1).astype(pixels.dtype.newbyteorder(">"))
    return {
        2: 1,
        3: LABELS[label],
        6: pixels.shape[1],
        7: pixels.shape[0],
        11: {"raw": "NONE", "JPEG": "JPEGB", "JPEG2000": "JP2L"}.get(kind, kind),
        12: 8 * pixels.itemsize * len(planes),
        13: "GRAY" if len(planes) == 1 else "RGB",
        16: f"{1 + mirrored}\x1f{1 + upside_down}\x1f0" if mirrored or upside_down else None,
        999: planes.tobytes() if kind == "raw" else encoded(pixels, kind),
    } | (changed or {})


def nist(eyes, *style, digits=3, **options):
    """A text, a binary finger and a face come first. Their data looks like an iris record."""
    decoy = b"\x1c" + tagged(17, {3: 1, 999: b"no iris"})
    records = [
        (2, tagged(2, {2: 0, 18: "Zoë"}, digits)),
        (4, struct.pack(">I14x", 18 + len(decoy)) + decoy),
        (10, tagged(10, {2: 2, 3: "FACE", 999: decoy}, digits)),
        *((17, tagged(17, type_17(*one, *style, **options), digits)) for one in eyes),
    ]
    rows = [f"1\x1f{len(records)}", *(f"{kind}\x1f01" for kind, _ in records)]
    header = tagged(1, {2: "0500", 3: "\x1e".join(rows), 4: "IRIS"}, digits)
    return header + b"".join(record for _, record in records)
