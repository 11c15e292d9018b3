"""Register real people twice, from different captures, through the MOSIP adapter."""

import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

import irisgrid
from benchmarks.tables import print_table
from tests.irisgrid.mosip.stand_in import candidates, identify, message, running_platform
from tests.records import cbeff
from tests.support import served
from workers.reading.pictures import read_pictures


def registrations(manifest):
    """Each subject's first and last capture of each eye that has two."""
    people = defaultdict(lambda: defaultdict(list))
    for sample in irisgrid.read_samples(manifest):
        people[sample.subject][sample.eye].append(sample.image)
    for visit in (0, -1):
        for subject, eyes in people.items():
            paths = [(eye, images[visit]) for eye, images in eyes.items() if len(images) > 1]
            if paths:
                pictures = [(eye, read_pictures(path)[0].pixels) for eye, path in paths]
                yield subject, f"{subject}/{'again' if visit else 'first'}", cbeff(pictures)


@click.command(help=__doc__ + " Each insert is followed by an identify, as MOSIP does it.")
@click.argument("manifest", type=Path)
def main(manifest):
    with (
        tempfile.TemporaryDirectory() as folder,
        served(Path(folder) / "gallery") as (_, url),
        running_platform(Path(folder), url) as platform,
    ):
        steps = [
            (who, platform.insert(name, data), identify(name))
            for who, name, data in registrations(manifest)
        ]
        platform.ask(message("ping"))
        began, counts = time.perf_counter(), Counter()
        for _, *requests in steps:
            for request in requests:
                platform.send(request)
        for subject, *requests in steps:
            inserted, searched = (platform.reply(request["requestId"]) for request in requests)
            counts["Failed inserts"] += inserted["returnValue"] != "1"
            found = candidates(searched) if "candidateList" in searched else []
            counts["False hits"] += sum(name.rpartition("/")[0] != subject for name in found)
            if requests[0]["referenceId"].endswith("/again"):
                counts["People"] += 1
                counts["Duplicates found"] += f"{subject}/first" in found
        rate = 2 * len(steps) / (time.perf_counter() - began)
    print_table([*counts, "Requests a second"], [[*counts.values(), f"{rate:.0f}"]])


if __name__ == "__main__":
    main()
