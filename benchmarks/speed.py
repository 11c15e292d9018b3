"""Every speed figure beside its peer, in one run."""

import math
import tempfile
from pathlib import Path

import click
import cv2

import irisgrid
from benchmarks import kernels, large_gallery, peers, searches
from benchmarks.distractors import load_sets
from benchmarks.tables import percent, print_table
from benchmarks.timing import on_cores, once, race, readable
from scheduler.views import DUPLICATE_VIEWS


@click.command(help=__doc__ + " Without a MANIFEST, rendered eyes stand in for real ones.")
@click.argument("manifests", nargs=-1, type=Path)
@click.option("--open-iris", "peer_python", required=True, help="A Python that has open-iris.")
@click.option("--gallery", type=Path, help="Keep the large gallery here, or use the one there.")
@click.option("--eyes", default=1_000_000, show_default=True)
def main(manifests, peer_python, gallery, eyes):
    cv2.setNumThreads(1)
    sets = load_sets(manifests)
    visits = searches.visits(sets)
    with tempfile.TemporaryDirectory(prefix="irisgrid-bench-", dir=".") as folder:
        large = gallery or Path(folder) / "large"
        large_gallery.build(large, sets, eyes)
        races(large, manifests, visits, peer_python)
        dedupes(Path(folder), sets, visits, (eyes // 100, eyes // 10))
        print_table(["", "Measured", "Target"], searches.footprint(large))
        queues(large, visits)


def races(large, manifests, visits, peer_python):
    sketches, probes = kernels.stored_sketches(large), [visit.template for visit in visits[:16]]
    with on_cores(1):
        theirs = peers.open_iris(peer_python, [probe.strip for probe in probes])
        row, an_eye = kernels.scan(sketches, probes)
        lookups, memory = kernels.limits(sketches)
        rows = [row, *kernels.oracles(large, probes, theirs), kernels.extraction(manifests, theirs)]
    for cores in (1, 2):
        rows += searches.in_process(large, sketches, visits[cores - 1 : 480 : 2], cores)
    print_table(["", "irisgrid", "Peer", "Ratio", "Target"], rows)
    print(
        f"\nThe refined scan runs at {percent(lookups / an_eye, 0)} of the lookup limit, "
        f"and {percent(memory / an_eye, 0)} of the memory limit."
    )


def dedupes(folder, sets, visits, sizes):
    """On one core, beside the refined scan of the same gallery."""
    rows, probes = [], [visit.template for visit in visits[:64]]
    for eyes in sizes:
        large_gallery.build(location := folder / str(eyes), sets, eyes, anywhere=True)
        with on_cores(1), irisgrid.open(location) as gallery:
            an_eye = kernels.scan(kernels.stored_sketches(location), probes)[1]
            gallery.identify(probes[0], all=True)
            taken = once(gallery.dedupe)
        each = taken / math.comb(eyes, 2) / DUPLICATE_VIEWS
        what = f"`dedupe` of {eyes:,} eyes ({readable(taken)}), a pair and view"
        rows.append(race(what, each, "our refined scan", an_eye, 1))
    print_table(["", "irisgrid", "Peer", "Ratio", "Target"], rows)


def queues(large, visits):
    queued = [searches.through_the_queue(large, visits[-400:], cores) for cores in (1, 2)]
    header = ["Cores", "In process, a second", "Queue, a second", "Share"]
    print_table([*header, "Alone, p50 / p99", "32 at once, p50 / p99"], [row for row, _ in queued])
    print(f"\nFrom one core to two: {queued[1][1] / queued[0][1]:.2f} times")


if __name__ == "__main__":
    main()
