"""CBEFF XML (ISO/IEC 19785-3): the ISO iris records among a person's samples."""

import base64
from dataclasses import replace

from defusedxml import ElementTree

from workers.errors import UnreadableInput
from workers.label import EYES
from workers.reading.iso import parse_record
from workers.reading.limits import MAX_IMAGES, MAX_XML_BYTES, MAX_XML_TAGS, limit
from workers.reading.stored import Stored

#: The format type of an ISO/IEC 19794-6 record.
IRIS_IMAGE = "9"


def is_xml(data: bytes) -> bool:
    """Byte-order marks, and the zeros of UTF-16, may come before the first tag."""
    return data[:1024].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def parse_cbeff(data: bytes) -> list[Stored]:
    limit(len(data), MAX_XML_BYTES, "bytes of XML")
    limit(data.count(b"<") + data.count(b"="), MAX_XML_TAGS, "XML tags and attributes")
    try:
        root = ElementTree.fromstring(data, forbid_dtd=True)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnreadableInput(f"cannot read the XML: {error}") from None
    if root.tag.rpartition("}")[2] != "BIR":
        raise UnreadableInput("the XML is not CBEFF: its root is not a BIR")
    if root.find(".//{*}BDBInfo") is None:
        raise UnreadableInput("the CBEFF describes no biometric sample")
    images: list[Stored] = []
    for sample in (root, *root.iterfind(".//{*}BIR")):
        kinds = sample.findtext("{*}BDBInfo/{*}Type", "").lower().split()
        layout = sample.findtext("{*}BDBInfo/{*}Format/{*}Type", IRIS_IMAGE).strip()
        # A missing eye has no data.
        text = sample.findtext("{*}BDB", "").strip()
        if "iris" in kinds and layout == IRIS_IMAGE and text:
            eye = EYES.get(sample.findtext("{*}BDBInfo/{*}Subtype", "").strip().lower())
            images += [replace(one, eye=eye or one.eye) for one in parse_record(from_base64(text))]
            limit(len(images), MAX_IMAGES, "images")
    return images


def from_base64(text: str) -> bytes:
    """In either alphabet, with or without padding and line breaks."""
    packed = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(packed + "=" * (-len(packed) % 4), b"-_", validate=True)
    except ValueError:
        raise UnreadableInput("its data is not valid base64") from None
