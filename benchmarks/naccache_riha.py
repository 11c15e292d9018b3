"""Naccache and Riha's ordering on real measurements, through the product's own shard streams.

Everyone is enrolled with their measured height and weight, and searched for with the reported ones.
All sketches are alike, so only measurements rank, and the oracle is perfect, as in the paper.
"""

import csv

import click
import numpy as np

from benchmarks.tables import percent, print_table
from cluster.model.buckets import Entries
from cluster.shards.index import PageRequest, ProcessorIndex, Query
from scheduler.covariance import Moments, NoiseModel
from scheduler.protocols import START
from tests.support import quick_template
from workers.ranking.order import UNMEASURED
from workers.ranking.sketch import make_sketch, make_weights

ORDERS = {"Equation 1": "variances", "Equation 2": "population", "Within-person": "within"}


#: Everyone has this texture, so every sketch is convincing, and its part of t_i is zero.
STRIP = quick_template(0).strip
VIEWS = make_weights(STRIP)[None]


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


def search(index, measured, mate):
    """The oracle calls until the mate comes up, and the share of the gallery scanned by then."""
    size, cursor, calls = index.tally.records, START, 0
    query = Query("", "", size, VIEWS, [[1]], False, measured, np.empty(0, np.int64))
    index.forget(query.id)
    while True:
        (page,) = index.search([PageRequest(query, cursor, 256, by_measurements=True)])
        records = [candidate.record for candidate in page.candidates]
        if mate in records:
            return calls + records.index(mate) + 1, page.scanned / size
        cursor, calls = page.cursor, calls + len(records)


def experiment(enrolled, reported):
    people = len(enrolled)
    numbers = np.random.default_rng(0).permutation(people) + 1
    index, sketch = ProcessorIndex(), np.frombuffer(make_sketch(STRIP), np.uint8)
    index.add(
        Entries(
            numbers, numbers, enrolled, np.tile(sketch, (people, 1)), np.zeros(people, np.uint8)
        )
    )
    population = Moments.of(enrolled)
    # Each half is searched under the noise that was fitted on the other half.
    models = [NoiseModel(population, Moments.of((reported - enrolled)[h::2])) for h in (1, 0)]
    probes = {"Unordered": [UNMEASURED] * people}
    for name, kind in ORDERS.items():
        probes[name] = [models[n % 2].measured(reported[n], kind) for n in range(people)]
    for name, measured in probes.items():
        results = [search(index, *probe) for probe in zip(measured, numbers, strict=True)]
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
