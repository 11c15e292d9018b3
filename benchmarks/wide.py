"""Every feature through every interface, on a gallery of each of two sizes."""

import itertools
import subprocess
import tempfile
import threading
import uuid
from dataclasses import replace
from pathlib import Path

import click
import httpx
import numpy as np
import psutil

import irisgrid
from benchmarks import large_gallery
from benchmarks.distractors import load_sets
from benchmarks.tables import print_table
from benchmarks.timing import median_time, once, readable, times
from irisgrid.gallery.transfers import copy_gallery
from tests.support import IRISGRID, free_port, served


def command(*words):
    return once(lambda: subprocess.run([IRISGRID, *words], stdout=subprocess.DEVNULL))


def through(gallery, images, strangers):
    """Seconds for one of each, from a file's bytes."""
    numbered = [(f"new {uuid.uuid4().hex}", image) for image in images]
    figures = {
        "enrol one": median_time(lambda one: gallery.enroll(*one), numbered),
        "identify one": median_time(gallery.identify, images),
    }
    searching = threading.Event()
    stream = itertools.takewhile(lambda _: not searching.is_set(), strangers)
    writer = threading.Thread(target=lambda: list(gallery.enroll_many(stream)))
    writer.start()
    figures["identify one while enrolling"] = median_time(gallery.identify, images[:20])
    searching.set()
    writer.join()
    figures["delete one"] = median_time(lambda one: gallery.delete(one[0]), numbered)
    return figures


def served_figures(location, images, strangers):
    address = f"127.0.0.1:{free_port()}"
    with served(location, "--http", address) as (process, url), irisgrid.open(url) as gallery:
        figures = {f"Queue: {k}": v for k, v in through(gallery, images, strangers).items()}
        token = (location / "admin.token").read_text().strip()
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client:

            def over_http(image):
                files = {"image": image}
                client.post(f"http://{address}/v1/identify", files=files).raise_for_status()

            # In turn, so that both see the same machine, and each image twice, for warm caches.
            pairs = [
                [times(f, [image] * 2) for f in (gallery.identify, over_http)] for image in images
            ]
        figures["HTTP: added to a queued search"] = float(np.median(np.diff(pairs, axis=1)))
        children = psutil.Process(process.pid).children(recursive=True)
        next(child for child in children if child.name().startswith("ray::Shard")).kill()
        figures["Queue: a search after `kill -9` of a shard"] = once(
            lambda: gallery.identify(images[0])
        )
    return figures


def measure(folder, sets, manifest, eyes):
    location, paths = folder / "gallery", [s.image for s in irisgrid.read_samples(manifest)]
    images = [path.read_bytes() for path in paths[:400:8]]
    figures = {"Python: enrol templates, each": 1 / large_gallery.build(location, sets, eyes)}
    strangers = (
        replace(sample, subject=f"more {sample.subject}")
        for sample in large_gallery.distractors(sets)
    )
    with irisgrid.open(location) as gallery:
        figures["Python: open, and a first search"] = once(lambda: gallery.identify(images[0]))
        figures |= {f"Python: {k}": v for k, v in through(gallery, images, strangers).items()}
    figures |= served_figures(location, images, strangers)
    figures["CLI: `status`"] = command("status", location)
    figures["CLI: `identify` one"] = command("identify", location, paths[0])
    for name in ("enroll", "identify"):
        figures[f"CLI: `{name}` {len(paths):,} images"] = command(name, location, manifest)
    figures["Python: copy the gallery"] = once(lambda: copy_gallery(location, folder / "copy"))
    return figures


@click.command(help=__doc__ + " The first MANIFEST gives the images, and each is evaluated.")
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--eyes", nargs=2, default=(10_000, 100_000), show_default=True)
def main(manifests, eyes):
    sets, columns = load_sets(manifests), []
    for size in eyes:
        with tempfile.TemporaryDirectory(prefix="irisgrid-bench-", dir=".") as folder:
            columns.append(measure(Path(folder), sets, manifests[0], size))
    rows = [[name, *(readable(column[name]) for column in columns)] for name in columns[0]]
    print_table(["", *(f"{size:,} eyes" for size in eyes)], rows)
    rows = [[len(irisgrid.read_samples(m)), readable(command("evaluate", m))] for m in manifests]
    print_table(["Images", "`evaluate`"], rows)


if __name__ == "__main__":
    main()
