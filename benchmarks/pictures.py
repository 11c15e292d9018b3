"""The time and memory that one core takes for a picture, a face and a clip. Faces are pasted up."""

import io
import resource
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

import irisgrid
from benchmarks.tables import print_table
from benchmarks.timing import median_time, on_cores, readable
from irisgrid.inputs.captures import read_captures
from tests.clips import clip


def face(right, left, width, height):
    picture = np.full((height, width), np.median(left), np.uint8)
    for eye, middle in ((right, width // 2 - 550), (left, width // 2 + 550)):
        top, side = (height - len(eye)) // 2, middle - eye.shape[1] // 2
        picture[top : top + len(eye), side : side + eye.shape[1]] = eye
    return picture


def as_jpeg(picture):
    """In colour and with some noise, as a camera's is."""
    noisy = cv2.add(picture, np.random.default_rng(0).integers(0, 4, picture.shape, np.uint8))
    Image.fromarray(noisy).convert("RGB").save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def outcome(data):
    try:
        found = read_captures(data)
    except irisgrid.UnreadableInput:
        return "refused"
    return sum(isinstance(one.outcome, irisgrid.Template) for one in found)


@click.command(help=__doc__ + " MANIFEST lists pictures of 640x480, with both eyes of its first.")
@click.argument("manifest", type=Path)
def main(manifest):
    samples = irisgrid.read_samples(manifest)
    right, left = (
        [irisgrid.inspect(s.image).image for s in [s for s in samples if s.eye == side][:10]]
        for side in ("right", "left")
    )
    wide = [face(*both, 1920, 1080) for both in zip(right, left, strict=True)]
    inputs = {
        "A picture of 640x480": lambda: [sample.image.read_bytes() for sample in samples[::24]],
        "A face of 16 million pixels": lambda: [as_jpeg(face(right[0], left[0], 3464, 4618))] * 5,
        "A face of 32 million": lambda: [as_jpeg(face(right[0], left[0], 4896, 6528))] * 3,
        "32 million, with no eye": lambda: [as_jpeg(np.full((6528, 4896), 150, np.uint8))],
        "5 s of 640x480, H.264": lambda: [clip([left[n // 15] for n in range(150)], rate=30)] * 3,
        "5 s of both eyes in full HD": lambda: [clip([wide[n // 15] for n in range(150)], rate=30)],
        "30 s of 640x480": lambda: [clip([left[n // 90] for n in range(900)], rate=30)],
        "50 s of 640x480": lambda: [clip([left[n // 150] for n in range(1500)], rate=30)],
    }
    rows = []
    for name, make in inputs.items():
        files = make()
        with on_cores(1):
            rows.append(
                [name, outcome(files[0]), readable(median_time(outcome, [files[0], *files]))]
            )
    print_table(["Input", "Captures", "Time"], rows)
    print(f"\nAt most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB in all.")


if __name__ == "__main__":
    main()
