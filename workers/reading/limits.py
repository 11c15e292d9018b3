"""The limits on input, set well above real use."""

from workers.errors import UnreadableInput

MAX_BYTES = 128 * 2**20
#: For one image, and for all the images in one record.
MAX_PIXELS = 32_000_000
MAX_IMAGES = 32
MAX_XML_BYTES = 32 * 2**20
MAX_XML_TAGS = 50_000


def limit(amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise UnreadableInput(f"it has {amount:,} {unit}; the limit is {most:,}")
