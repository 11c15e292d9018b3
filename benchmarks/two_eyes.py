"""How often enrolment refuses a subject's own image, and how often it lets a stranger's through."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import click

import irisgrid
from benchmarks.tables import percent, print_table
from irisgrid.research.evaluation.pairs import extract_each


def refusals(samples, strangers):
    """Whether each of the rightful images is refused, and then each of the strangers."""
    with tempfile.TemporaryDirectory() as folder, irisgrid.open(folder) as gallery:
        return [
            [result.status == "error" for result in gallery.enroll_many(some)]
            for some in (samples, strangers)
        ]


@click.command(help=__doc__ + " Each MANIFEST lists one set, and its folder names the set.")
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    rows = []
    for manifest in manifests:
        pairs = zip(*extract_each(irisgrid.read_samples(manifest)), strict=True)
        # In a set without labels, each subject is one eye.
        labelled = [
            replace(sample, image=template, eye=sample.eye or "left")
            for sample, template in pairs
            if isinstance(template, irisgrid.Template)
        ]
        eyes = {(sample.subject, sample.eye): sample for sample in labelled}
        names = list(dict.fromkeys(subject for subject, _ in eyes))
        # Each subject is offered the next one's left eye, if there are two eyes to rule it out by.
        strangers = [
            replace(eyes[other, "left"], subject=name)
            for name, other in itertools.pairwise(names)
            if (name, "left") in eyes and (other, "left") in eyes
        ]
        with_both = [sample for sample in strangers if (sample.subject, "right") in eyes]
        unlabelled = ([replace(s, eye=None) for s in some] for some in (labelled, with_both))
        row = [manifest.parent.name, len(labelled)]
        for own, others in (refusals(labelled, strangers), refusals(*unlabelled)):
            row += [sum(own), percent(sum(others) / len(others) if others else None, 0)]
        rows.append(row)
    header = ["Own refused", "Strangers refused"]
    print_table(["Set", "Images", *header, *(f"{name}, unlabelled" for name in header)], rows)


if __name__ == "__main__":
    main()
