"""What becomes of people's own images, and of strangers' that are put under their names."""

import itertools
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

import irisgrid
from benchmarks.captures import MANIFESTS_HELP
from benchmarks.tables import percent, print_table
from irisgrid.research.evaluation.pairs import extract_each

HEADER = [
    *("Set", "People", "Not one person", "Too poor", "Images", "Refused", "Unconfirmed"),
    *("Strangers", "Refused", "Authenticate"),
]


@contextmanager
def empty_gallery():
    with tempfile.TemporaryDirectory() as folder, irisgrid.open(folder) as gallery:
        yield gallery


def at_the_desk(samples):
    """How many people there are, and how many are turned away for each of two reasons."""
    with empty_gallery() as gallery:
        results = list(gallery.register_many(samples))
    reasons = [result.reason for result in results if result.status == "rejected"]
    too_poor = sum("to be found again" in why or "for this search" in why for why in reasons)
    return len(results), len(reasons) - too_poor, too_poor


def in_bulk(samples, strangers):
    """Each stranger is enrolled under another's name, and then claims it with that very picture."""
    with empty_gallery() as gallery:
        own, others = (list(gallery.enroll_many(some)) for some in (samples, strangers))
        claims = [gallery.authenticate(s.subject, s.image, eyes=[s.eye]) for s in strangers]
    refused = sum(result.status == "error" for result in others)
    return (
        len(own),
        sum(result.status == "error" for result in own),
        sum(result.status == "enrolled" and bool(result.reason) for result in own),
        len(others),
        percent(refused / len(others) if others else None, 0),
        sum(claim.status == "match" for claim in claims),
    )


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    labelled_rows, unlabelled_rows = [], []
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
        # Each subject is offered the next one's left eye. Without labels, it takes two eyes to rule
        # that out.
        strangers = [
            replace(eyes[other, "left"], subject=name)
            for name, other in itertools.pairwise(names)
            if (name, "left") in eyes and (other, "left") in eyes
        ]
        with_both = [sample for sample in strangers if (sample.subject, "right") in eyes]
        unlabelled = [[replace(s, eye=None) for s in some] for some in (labelled, with_both)]
        for rows, given in ((labelled_rows, (labelled, strangers)), (unlabelled_rows, unlabelled)):
            rows.append([manifest.parent.name, *at_the_desk(given[0]), *in_bulk(*given)])
    for title, rows in (("With labels", labelled_rows), ("Without", unlabelled_rows)):
        print(title)
        print_table(HEADER, rows)


if __name__ == "__main__":
    main()
