"""What a key adds to loading and searching a gallery, of which it makes an encrypted copy."""

import os
import secrets
import tempfile
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.searches import forget_strips
from benchmarks.tables import print_table
from benchmarks.timing import median_time, once, readable
from cluster.store.cipher import KEY_FILE
from irisgrid.gallery.transfers import copy_gallery
from workers.synthetic import Capture, render_eye

FIGURES = ("Loading from the disk", "Loading from the system's cache", "A stranger's search")


def measure(location, probes):
    forget_strips(location)
    with irisgrid.open(location) as gallery:
        from_disk = once(lambda: gallery.identify(probes[0]))
    with irisgrid.open(location) as gallery:
        cached = once(lambda: gallery.identify(probes[0]))
        return from_disk, cached, median_time(gallery.identify, probes)


def report(plain):
    probes = [irisgrid.extract(render_eye(n, Capture())) for n in range(60)]
    with tempfile.TemporaryDirectory(prefix="irisgrid-bench-", dir=".") as folder:
        (key := Path(folder) / "key").write_text(secrets.token_hex(32))
        os.environ[KEY_FILE] = str(key)
        copy_gallery(plain, encrypted := Path(folder) / "gallery")
        # In turn, so that both see the same machine.
        runs = [[measure(location, probes) for location in (plain, encrypted)] for _ in range(8)]
    rows = [
        [name, readable(without), readable(with_key), f"{with_key / without - 1:+.0%}"]
        for name, (without, with_key) in zip(FIGURES, np.median(runs[1:], axis=0).T, strict=True)
    ]
    print_table(["", "Plain", "Encrypted", "More"], rows)


@click.command(help=__doc__)
@click.argument("gallery", type=Path)
def main(gallery):
    report(gallery)


if __name__ == "__main__":
    main()
