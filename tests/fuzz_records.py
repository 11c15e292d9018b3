"""Coverage-guided fuzzing of our own record parsers. It needs `atheris`, and takes its options."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["workers.reading", "construct"]):
    from workers.reading.pictures import read_pictures

from tests.records import cbeff, iso_2005, iso_2011, nist
from workers.errors import UnreadableInput


def read(data):
    with suppress(UnreadableInput):
        assert all(picture.pixels.ndim == 2 for picture in read_pictures(data))


if __name__ == "__main__":
    eyes = [(label, np.eye(6, dtype=np.uint8)) for label in ("left", "right")]
    seeds = [iso_2011(eyes), iso_2011(eyes, "raw"), iso_2005(eyes, "raw"), cbeff(eyes)]
    seeds += [nist(eyes), nist([*eyes, (None, None)], "raw", mirrored=True)]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], read)
        atheris.Fuzz()
