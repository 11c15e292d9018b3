"""Whether `dedupe` finds people who come again with their pictures upside down or mirrored.

Each eye is a subject, enrolled from one picture and again, as an alias, from the next. The wrong
picture is the earlier one for half of them. Synthetic strangers fill the gallery.
"""

import itertools
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP
from benchmarks.distractors import Splicer, load_sets
from benchmarks.tables import percent, print_table
from workers.reading.pictures import read_pictures
from workers.template.orientation import ORIENTATIONS

#: The picture's axes that are reversed.
FLIPS = dict(zip(ORIENTATIONS, [(), (0, 1), (1,), (0,)], strict=True))
EYES_A_SET = 60


def twice(manifest):
    """The first two pictures of some of the held-out half's eyes."""
    samples = irisgrid.read_samples(manifest)
    held_out = set(list(dict.fromkeys(sample.subject for sample in samples))[1::2])
    eyes = itertools.groupby(samples, lambda sample: (sample.subject, sample.eye))
    firsts = (list(itertools.islice(own, 2)) for (subject, _), own in eyes if subject in held_out)
    for two in itertools.islice((two for two in firsts if len(two) == 2), EYES_A_SET):
        name = f"{manifest.parent.name}/{two[0].subject}/{two[0].eye}"
        yield name, [read_pictures(sample.image)[0].pixels for sample in two]


def found_with(orientation, eyes, strangers):
    """The orientation that is given for each eye whose alias is found."""
    own, aliases = [], []
    for name, (template, picture) in eyes.items():
        own.append(irisgrid.Sample(template, name))
        aliases.append(
            irisgrid.Sample(np.flip(picture, FLIPS[orientation]).copy(), f"{name} again")
        )
    with tempfile.TemporaryDirectory(dir=".") as folder, irisgrid.open(folder) as gallery:
        list(
            gallery.enroll_many([*own[::2], *aliases[1::2], *strangers, *own[1::2], *aliases[::2]])
        )
        pairs = gallery.dedupe()
    return {a: pair.orientation for pair in pairs for a, b in [pair.subjects] if b == f"{a} again"}


def report(manifests, sets, count):
    eyes = {}
    for name, (first, second) in itertools.chain.from_iterable(map(twice, manifests)):
        with suppress(irisgrid.RejectedImage):
            eyes[name] = irisgrid.extract(first), second
    splicer = Splicer([data.half(0) for data in sets], anywhere=True)
    strangers = [irisgrid.Sample(splicer.template(n), f"synthetic/{n}") for n in range(count)]
    outcomes = {way: found_with(way, eyes, strangers) for way in ORIENTATIONS}
    upright, rows = outcomes["upright"].keys(), []
    for way, found in outcomes.items():
        also, named = len(upright & found.keys()), Counter(found.values())[way]
        rows.append([way, len(found), f"{also} ({percent(also / len(upright), 1)})", named])
    header = ["Alias", f"Found, of {len(eyes)}", "Of those found upright", "Orientation right"]
    print_table(header, rows)


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--strangers", default=10_000, show_default=True)
def main(manifests, strangers):
    report(manifests, load_sets(manifests), strangers)


if __name__ == "__main__":
    main()
