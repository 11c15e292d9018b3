"""Every speed figure beside its peer, in one run."""

import math
import tempfile
from pathlib import Path

import click
import cv2
import numpy as np

import irisgrid
from benchmarks import kernels, large_gallery, peers, searches
from benchmarks.distractors import load_sets
from benchmarks.tables import percent, print_table
from benchmarks.timing import on_cores, once, race, readable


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
        large, small = gallery or Path(folder) / "large", Path(folder) / "small"
        large_gallery.build(large, sets, eyes)
        large_gallery.build(small, sets, eyes // 10)
        races(large, small, manifests, visits, peer_python)
        print_table(["", "Measured", "Target"], searches.footprint(large))
        queued = [searches.through_the_queue(large, visits[-400:], cores) for cores in (1, 2)]
        header = ["Cores", "In process, a second", "Queue, a second", "Share"]
        print_table([*header, "Alone, p50 / p99", "32 at once, p50 / p99"], [r for r, _ in queued])
        print(f"\nFrom one core to two: {queued[1][1] / queued[0][1]:.2f} times")
        header = ["Set", "Mates lost at FPIR 1e-4", "At 1e-2", "False positives at 1e-2"]
        print_table(header, searches.short_list(large, visits))
    header = ["Set", "Real: sketch", "Real: oracle", "Synthetic: sketch", "Synthetic: oracle"]
    print_table(header, searches.tails(sets))


def races(large, small, manifests, visits, peer_python):
    sketches, probes = kernels.stored_sketches(large), [visit.template for visit in visits[:16]]
    with on_cores(1):
        theirs = peers.open_iris(peer_python, [probe.strip for probe in probes])
        rows, an_eye = kernels.scan(sketches, probes)
        rows += kernels.scan(np.tile(sketches, (10, 1)), probes)[0]
        lookups, memory = kernels.limits(sketches)
        rows += [*kernels.oracles(large, probes, theirs), kernels.extraction(manifests, theirs)]
    for cores in (1, 2):
        rows += searches.in_process(large, sketches, visits[cores - 1 : 360 : 2], cores)
    with on_cores(2), irisgrid.open(small) as gallery:
        eyes, taken = gallery.status().templates, once(gallery.dedupe)
    what = f"`dedupe` of {eyes:,} eyes ({readable(taken)} on 2 cores), a pair and core"
    rows.append(race(what, 2 * taken / math.comb(eyes, 2), "our full scan", an_eye, 1))
    print_table(["", "irisgrid", "Peer", "Ratio", "Target"], rows)
    print(
        f"\nThe full scan runs at {percent(lookups / an_eye, 0)} of the lookup limit, "
        f"and {percent(memory / an_eye, 0)} of the memory limit."
    )


if __name__ == "__main__":
    main()
