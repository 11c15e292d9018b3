"""Build a synthetic gallery of spliced strangers, with real eyes of other subjects among them."""

import itertools
import shutil
import time
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.distractors import Splicer, load_sets
from irisgrid.cli.common.output import progress

BYTES_AN_EYE = 31_000
YEARS = range(1940, 2010)


def birth_year(subject):
    return YEARS[np.random.default_rng(list(subject.encode())).integers(len(YEARS))]


def real_eyes(data):
    """Each held-out eye's name in the gallery, and its templates. The first is the one enrolled."""
    held_out = data.half(1)
    for eye in np.unique(held_out.eyes):
        images = np.flatnonzero(held_out.eyes == eye)
        yield f"{data.name}/{eye}", [held_out.templates[n] for n in images]


def distractors(sets, anywhere=False):
    splicer, random = Splicer([data.half(0) for data in sets], anywhere), np.random.default_rng(0)
    for number in itertools.count():
        year = {"birth_year": YEARS[random.integers(len(YEARS))]}
        yield irisgrid.Sample(splicer.template(number), f"synthetic/{number}", measurements=year)


def build(location, sets, eyes, anywhere=False):
    """An interrupted build can be run again. Return the eyes enrolled a second, if any were."""
    real = [
        irisgrid.Sample(templates[0], name, measurements={"birth_year": birth_year(name)})
        for data in sets
        for name, templates in real_eyes(data)
    ]
    with irisgrid.open(location) as gallery:
        gallery.measure(["birth_year"], [1])
        if (done := gallery.status().templates) >= eyes:
            return None
        if (
            "://" not in str(location)
            and shutil.disk_usage(location).free < (eyes - done) * BYTES_AN_EYE
        ):
            raise click.ClickException(f"this needs {eyes * BYTES_AN_EYE / 1e9:.0f} GB of disk")
        samples = itertools.islice(itertools.chain(real, distractors(sets, anywhere)), done, eyes)
        began = time.perf_counter()
        for _ in progress(gallery.enroll_many(samples), eyes - done, "Building"):
            pass
        return (eyes - done) / (time.perf_counter() - began)


@click.command(help=__doc__ + " Without a MANIFEST, rendered eyes stand in for the real ones.")
@click.argument("gallery")
@click.argument("manifests", nargs=-1, type=Path)
@click.option("--eyes", default=1_000_000, show_default=True)
def main(gallery, manifests, eyes):
    print(f"{build(gallery, load_sets(manifests), eyes) or 0:,.0f} eyes a second")


if __name__ == "__main__":
    main()
