"""The limits on input, set well above real use."""

from workers.errors import UnreadableInput

MAX_BYTES = 128 * 2**20
#: For one image, and for all the images in one record.
MAX_PIXELS = 32_000_000
MAX_IMAGES = 32
#: For a clip, or a burst in one file. A frame may be 4K, and the whole is 30 s of full HD.
MAX_SECONDS, MAX_FRAMES = 30, 1_800
MAX_FRAME_PIXELS, MAX_CLIP_PIXELS = 9_000_000, 2_000_000_000
#: For a burst of separate files. It is thinned to `MAX_IMAGES` or fewer.
MAX_BURST = 256
MAX_XML_BYTES = 32 * 2**20
MAX_XML_TAGS = 50_000
#: For an ANSI/NIST transaction, whose standard allows no more.
MAX_NIST_RECORDS = 1_000
MAX_FIELDS = 1_000
#: For one JPEG 2000 image. A usual one of 640x480 has one tile and about 100 code blocks.
MAX_TILES = 4_096
MAX_CODE_BLOCKS = 100_000
#: Code blocks times quality layers, and times coding passes where each is stored apart.
MAX_CODE_SEGMENTS = 4_000_000
MAX_HEADERS = 100_000


def limit(amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise UnreadableInput(f"it has {amount:,} {unit}; the limit is {most:,}")
