"""Real eyes turned by an angle, and real images that hold no eye."""

import itertools
from pathlib import Path

import click
import cv2
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP
from benchmarks.tables import print_table
from tests.support import turned
from workers.cores import map_in_order
from workers.reading.pictures import read_pictures
from workers.template.extraction import analyse

IMAGES = 50
#: Each picture of something else is tried whole, and in this many random parts.
CROPS = 15


def closed(eye):
    """The skin and lashes above and below the iris, brought together."""
    top, bottom = (round(eye.limbus.y + side * eye.limbus.radius) for side in (-0.8, 0.95))
    return np.vstack([eye.image[: max(top, 0)], eye.image[bottom:]])


def trial(numbered):
    number, (first, second) = numbered
    random = np.random.default_rng(number)
    image = read_pictures(second.image)[0].pixels
    try:
        upright = irisgrid.compare(first.image, image)
    except irisgrid.RejectedImage:
        return [False] * 4
    # The border keeps the corners in view.
    framed = cv2.copyMakeBorder(image, *[60] * 4, cv2.BORDER_REPLICATE)
    angle = random.uniform(-180, 180)
    tilted = attempt(irisgrid.compare, first.image, turned(framed, random.choice([-20, 20])))
    anyhow = attempt(irisgrid.compare, first.image, turned(framed, angle), any_rotation=True)
    matched = [bool(found and found.score >= 60) for found in (tilted, anyhow)]
    error = matched[1] and (anyhow.rotation_deg - upright.rotation_deg - angle + 180) % 360 - 180
    return [
        *matched,
        matched[1] and abs(error) <= 2,
        bool(attempt(irisgrid.extract, closed(analyse(image)[0]))),
    ]


def whole_and_crops(path):
    random, image = np.random.default_rng(0), read_pictures(path)[0].pixels
    yield image
    for _ in range(CROPS):
        height, width = (random.uniform(0.25, 0.9) * np.array(image.shape)).astype(int)
        top, left = random.integers(np.array(image.shape) - (height, width))
        yield np.ascontiguousarray(image[top : top + height, left : left + width])


def attempt(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except irisgrid.IrisgridError:
        return None


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--other-things", type=Path, help="A folder of pictures that hold no eye close up.")
def main(manifests, other_things):
    rows = []
    for manifest in manifests:
        samples = irisgrid.read_samples(manifest)
        pairs = [
            (a, b)
            for a, b in itertools.pairwise(samples)
            if (a.subject, a.eye) == (b.subject, b.eye)
        ]
        chosen = pairs[:: max(len(pairs) // IMAGES, 1)][:IMAGES]
        rows.append(
            [manifest.parent.name, *np.sum(list(map_in_order(trial, enumerate(chosen))), 0)]
        )
    header = ["Turned 20 degrees: matched", "Any angle: matched", "And within 2 degrees"]
    print_table([f"Of {IMAGES} pairs", *header, "Eye taken out: accepted"], rows)
    if other_things:
        images = [part for path in sorted(other_things.iterdir()) for part in whole_and_crops(path)]
        accepted = sum(bool(attempt(irisgrid.extract, image)) for image in images)
        print(f"\nPictures of other things: {accepted} of {len(images)} accepted")


if __name__ == "__main__":
    main()
