"""The index alone, on as many sketches as fit in memory, beside the work that it would cause."""

import time
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.distractors import Splicer, load_sets
from benchmarks.tables import print_table
from benchmarks.timing import readable
from cluster.model.buckets import Entries
from cluster.search.candidates import weights_and_turns
from cluster.shards.index import PageRequest, ProcessorIndex, Query
from cluster.shards.index.processor import LARGEST_RUN
from scheduler.options import SearchOptions
from scheduler.protocols import START
from scheduler.rule import MatchRule
from scheduler.views import views_of
from workers.pose import FOOTINGS
from workers.ranking.order import UNMEASURED
from workers.ranking.sketch import make_sketch

#: Distinct sketches, which are repeated. Each repeat has memory of its own.
DISTINCT = 2**17


def sketches_of(strips):
    return np.array([np.frombuffer(make_sketch(strip), np.uint8) for strip in strips])


def index_of(sketches, count, footing="upright"):
    index = ProcessorIndex()
    for start in range(0, count, LARGEST_RUN):
        numbers = np.arange(start, min(start + LARGEST_RUN, count)) + 1
        rows = np.take(sketches, numbers - 1, axis=0, mode="wrap")
        footings = np.full(len(numbers), FOOTINGS.index(footing), np.uint8)
        index.add(Entries(numbers, numbers, np.empty((len(numbers), 0)), rows, footings))
    return index


def request_for(templates, options, size, refined=True):
    """A page that holds the whole short list of a search of `size` templates."""
    rule, nobody = MatchRule.of(templates, options, size), np.empty(0, np.int64)
    query = Query(
        str(time.monotonic_ns()), "", size, *weights_and_turns(rule), refined, UNMEASURED, nobody
    )
    return PageRequest(query, START, options.shortlist_for(size, len(rule.views)), False)


def whole_pages(index, requests):
    """A long scan returns between its parts, and goes on when it is asked again."""
    pages = index.search(requests)
    while any(page.cursor == START for page in pages):
        pages = index.search(requests)
    for request in requests:
        index.forget(request.query.id)
    return pages


def report(sets, count):
    splicer = Splicer([data.half(0) for data in sets])
    sketches = b"".join(make_sketch(splicer.strip(number)) for number in range(DISTINCT))
    probes = [
        next(t for t in data.half(1).templates if t.pose.footing == "upright") for data in sets
    ]
    before = psutil.Process().memory_info().rss
    index = index_of(np.frombuffer(sketches, np.uint8).reshape(DISTINCT, -1), count)
    print(f"{(psutil.Process().memory_info().rss - before) / count:.0f} bytes a sketch")
    rows = []
    for name, eyes, options, together in (
        ("One eye", 1, SearchOptions(), 1),
        ("One eye, 8 probes at once", 1, SearchOptions(), 8),
        ("Two eyes", 2, SearchOptions(), 1),
        ("Two eyes, check for duplicates", 2, SearchOptions(all=True), 1),
    ):
        taken = []
        for turn in range(3):
            some = [
                [probes[(turn + n + e) % len(probes)] for e in range(eyes)] for n in range(together)
            ]
            began = time.perf_counter()
            pages = whole_pages(index, [request_for(one, options, count) for one in some])
            taken.append((time.perf_counter() - began) / together)
        seconds, views = np.median(taken), len(views_of(eyes, options))
        calls = f"{len(pages[0].candidates):,}"
        rows.append([name, readable(seconds), readable(seconds / views / count), calls])
    header = ["Search", "Ranking, on one core", "A sketch and view"]
    print_table([*header, "Strips to read and compare"], rows)


@click.command(help=__doc__ + " Without a MANIFEST, rendered eyes stand in for real ones.")
@click.argument("manifests", nargs=-1, type=Path)
@click.option("--sketches", default=100_000_000, show_default=True)
def main(manifests, sketches):
    report(load_sets(manifests), sketches)


if __name__ == "__main__":
    main()
