"""Naccache and Riha's ordering on real measurements, through the product's own shard streams.

Everyone is enrolled with their measured height and weight, and searched for with the reported ones.
All sketches are blank, so only measurements rank, and the oracle is perfect, as in the paper.
"""

import csv
from dataclasses import dataclass

import click
import numpy as np

from benchmarks.tables import percent, print_table
from cluster.records import Entries
from cluster.run import Run
from cluster.stream import Query, Stream
from scheduler.covariance import Moments, NoiseModel
from scheduler.protocols import START
from workers.ranking import UNMEASURED

ORDERS = {"Equation 1": "variances", "Equation 2": "population", "Within-person": "within"}


@dataclass(frozen=True)
class EveryoneAlike:
    """Stands in for a probe's tables: every sketch is convincing, so its part of t_i is zero."""

    views = (None,)

    def score(self, blocks, scores):
        scores[:] = -10_000


def read_columns(path, columns):
    """The complete rows."""
    with click.open_file(path) as file:
        rows = [[row[name] for name in columns] for row in csv.DictReader(file)]
    return np.array([row for row in rows if all(cell not in ("", "NA") for cell in row)], float)


def davis(path):
    table = read_columns(path, ("height", "weight", "repht", "repwt"))
    # One row has height and weight swapped.
    table = table[table[:, 0] > 100]
    return table[:, :2], table[:, 2:]


def ansur(path):
    table = read_columns(path, ("stature", "weightkg", "Heightin", "Weightlbs"))
    table = table[(table > 0).all(axis=1)] * (0.1, 0.1, 2.54, 0.45359237)
    return table[:, :2], table[:, 2:]


def search(run, measured, mate):
    """The oracle calls until the mate comes up, and the share of the gallery scanned by then."""
    query = Query("", "", len(run), EveryoneAlike(), measured, np.empty(0, np.int64))
    stream, cursor, calls = Stream([run], query), START, 0
    while True:
        page = stream.page(cursor, 256, by_measurements=True)
        records = [candidate.record for candidate in page.candidates]
        if mate in records:
            return calls + records.index(mate) + 1, page.scanned / len(run)
        cursor, calls = page.cursor, calls + len(records)


def experiment(enrolled, reported):
    people = len(enrolled)
    numbers = np.random.default_rng(0).permutation(people) + 1
    run = Run.of([Entries(numbers, numbers, enrolled, np.zeros((people, 128), np.uint8))])
    population = Moments.of(enrolled)
    # Each half is searched under the noise that was fitted on the other half.
    models = [NoiseModel(population, Moments.of((reported - enrolled)[h::2])) for h in (1, 0)]
    probes = {"Unordered": [UNMEASURED] * people}
    for name, kind in ORDERS.items():
        probes[name] = [models[n % 2].measured(reported[n], kind) for n in range(people)]
    for name, measured in probes.items():
        results = [search(run, *probe) for probe in zip(measured, numbers, strict=True)]
        calls, scanned = np.mean(results, axis=0)
        yield people, name, f"{calls:.1f}", percent(scanned, 0)


@click.command(help=__doc__)
@click.argument("davis_csv")
@click.argument("ansur_csv")
def main(davis_csv, ansur_csv):
    tables = {"Davis": davis(davis_csv), "ANSUR II": ansur(ansur_csv)}
    rows = [(name, *row) for name, table in tables.items() for row in experiment(*table)]
    print_table(["Table", "People", "Order", "Mean oracle calls", "Share scanned"], rows)


if __name__ == "__main__":
    main()
