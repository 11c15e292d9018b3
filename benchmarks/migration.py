"""Time the migration of an earlier release's gallery, and kill another copy's on the way."""

import random
import subprocess
import time

import click

import irisgrid
from benchmarks.tables import print_table
from benchmarks.timing import once, readable
from cluster.store import Store
from irisgrid.gallery.transfers import copy_gallery
from tests.support import IRISGRID


@click.command(help=__doc__ + " OLD is left as it is, and the other two must not exist.")
@click.argument("old")
@click.argument("undisturbed")
@click.argument("killed")
def main(old, undisturbed, killed):
    templates = [copy_gallery(old, copy).intact for copy in (undisturbed, killed)][-1]
    seconds = once(lambda: Store(undisturbed).close())
    kills, chance = 0, random.Random(0)
    while True:
        with subprocess.Popen([IRISGRID, "status", killed], stdout=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(1, 1 + seconds / 5))
            if process.poll() == 0:
                break
            process.kill()
            kills += 1
    rows = []
    for location, how in ((undisturbed, readable(seconds)), (killed, f"killed {kills} times")):
        with irisgrid.open(location) as gallery:
            began, checkup = time.perf_counter(), gallery.check()
            checking = readable(time.perf_counter() - began)
            rows.append([templates, how, checkup.intact, len(checkup.damage), checking])
    print_table(["Templates", "Migration", "Intact", "Damaged", "`check`"], rows)


if __name__ == "__main__":
    main()
