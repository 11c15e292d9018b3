"""A registry's work: how well and how fast it registers, and how fast it lists when it is large."""

import shutil
import subprocess
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import httpx
import numpy as np

import irisgrid
from benchmarks.tables import print_table
from benchmarks.timing import median_time, once, readable
from cluster.model.case import Party, StoredCase
from cluster.model.person import Person
from cluster.store import RIGHTS, Writer, schema
from cluster.store.cipher import PLAIN
from cluster.store.codec import person_row
from cluster.store.database import Database, insert_rows
from irisgrid.gallery import desk as front_desk
from irisgrid.gallery.tokens import issue_token
from tests.postgres import running_postgres
from tests.records import encoded
from tests.support import IRISGRID, eye, free_port, register, served

CLIENTS = 8
#: People in the first round, which is not timed. Extraction starts its processes during it.
WARM_UP = 60


@click.group(help=__doc__)
def main():
    pass


def two_visits(manifest):
    """For each person, the first image of each eye, and the last of each eye that has another."""
    eyes, first, second = defaultdict(list), defaultdict(list), defaultdict(list)
    for sample in irisgrid.read_samples(manifest):
        eyes[sample.subject, sample.eye].append(sample)
    for (person, _), own in eyes.items():
        first[person].append(own[0])
        second[person] += own[1:][-1:]
    return first, {person: own for person, own in second.items() if own}


def visits_to_a_large_gallery(manifest):
    """No real person is new to it: one half is enrolled, and its strangers are cut from the other.

    So the enrolled half comes again, and the newcomers are as many people with rendered eyes.
    """
    first, second = two_visits(manifest)
    again = {person: second[person] for person in list(first)[1::2] if person in second}
    new = {
        f"rendered {n}": [
            irisgrid.Sample(encoded(eye(2 * n + side)), eye=label)
            for side, label in enumerate(("left", "right"))
        ]
        for n in range(len(again))
    }
    return new, again


def extracted(people):
    def usable(sample):
        try:
            return [replace(sample, image=irisgrid.extract(sample.image))]
        except irisgrid.RejectedImage:
            return []

    found = {
        person: [s for sample in own for s in usable(sample)] for person, own in people.items()
    }
    return {person: own for person, own in found.items() if own}


def by_clients(desks, work, people):
    """Each client takes every eighth person, one at a time. Return the results and the seconds."""

    def client(number):
        own = list(people.items())[number :: len(desks)]
        return {person: work(desks[number], person, samples) for person, samples in own}

    began = time.perf_counter()
    with ThreadPoolExecutor(len(desks)) as pool:
        parts = list(pool.map(client, range(len(desks))))
    return {k: v for part in parts for k, v in part.items()}, time.perf_counter() - began


def registering(prefix, desk, person, samples):
    named = [replace(sample, subject=prefix + person) for sample in samples]
    return front_desk.register(desk.connection, prefix + person, named)


def checking(excluded_prefix, desk, person, samples):
    """A person's own record is left out to make them a newcomer again."""
    own = [excluded_prefix + person] if excluded_prefix else []
    try:
        return desk.identify(*(sample.image for sample in samples), all=True, exclude=own)
    except irisgrid.RejectedImage:
        return None


def already_there(manifest):
    """The person of each name under which `benchmarks.large_gallery` may have enrolled an eye."""
    eyes = dict.fromkeys((s.subject, s.eye) for s in irisgrid.read_samples(manifest))
    return {f"{manifest.parent.name}/{n}": person for n, (person, _) in enumerate(eyes)}


def tally(results, prefix, earlier):
    """A case is right if it names the same person, and false if it names anyone else."""
    counts = Counter(result.status for result in results.values())
    for person, result in results.items():
        names = {match.subject: match for match in result.candidates}
        own = {
            name for name in names if name == f"{prefix}1/{person}" or earlier.get(name) == person
        }
        counts["right cases"] += bool(own)
        counts["false cases"] += bool(names.keys() - own)
        if names.keys() - own or result.status not in ("enrolled", "duplicate"):
            print(person, result.status, result.reason, [names[n] for n in names.keys() - own][:2])
    return dict(counts)


@main.command()
@click.argument("manifest", type=Path)
@click.option("--gallery", help="One that `benchmarks.large_gallery` has built from this MANIFEST.")
@click.option("--templates", is_flag=True, help="Extract beforehand, and time only the cluster.")
@click.option("--in-process", is_flag=True, help="Without a cluster.")
@click.option("--rounds", default=3, show_default=True)
def rates(manifest, gallery, templates, in_process, rounds):
    """Register everyone, and then again under new names from other captures."""
    visits = visits_to_a_large_gallery(manifest) if gallery else two_visits(manifest)
    first, second = (extracted(own) if templates else own for own in visits)
    with ExitStack() as stack:
        location = gallery or stack.enter_context(tempfile.TemporaryDirectory())
        if not in_process:
            location = stack.enter_context(served(location))[1]
        opened = stack.enter_context(irisgrid.open(location))
        desks, seconds = [opened.on_behalf_of(f"desk {n}") for n in range(CLIENTS)], []
        for few in (WARM_UP, *[None] * rounds):
            prefix = f"registry-bench/{uuid.uuid4().hex[:6]}/"
            new, again = (dict(list(people.items())[:few]) for people in (first, second))
            try:
                steps = [
                    by_clients(desks, partial(registering, f"{prefix}1/"), new),
                    by_clients(desks, partial(checking, f"{prefix}1/"), new),
                    by_clients(desks, partial(checking, ""), again),
                    by_clients(desks, partial(registering, f"{prefix}2/"), again),
                ]
            finally:
                opened.delete(*(f"{prefix}1/{n}" for n in new), *(f"{prefix}2/{n}" for n in again))
            print("seconds", [round(taken, 2) for _, taken in steps], flush=True)
            if not few:
                seconds.append([taken for _, taken in steps])
                for name, (results, _) in (("first", steps[0]), ("again", steps[3])):
                    print(name, tally(results, prefix, already_there(manifest)), flush=True)
    a, b, c, d = np.sum(seconds, axis=0) / rounds
    rows = [
        [name, count, f"{count / ours:.1f}", f"{count / alone:.1f}", f"{alone / ours:.0%}"]
        for name, count, ours, alone in (
            ("Newcomers", len(first), a, b),
            ("Duplicates", len(second), d, c),
        )
    ]
    print_table(["", "People", "Registered a second", "Checked a second", "Share"], rows)


def fill(location, subjects, cases):
    """100 real subjects with a case each. The rest are rows of names, cases and events.

    Listing reads no capture, and a million strips would take 30 GB.
    """
    with irisgrid.open(location) as gallery:
        for visit in range(2):
            for n in range(100):
                register(gallery, f"{'real' if not visit else 'alias'} {n:03}", n, visit)
    names = [f"{n * 2654435761 % 2**32:010}" for n in range(subjects - 100)]
    with closing(Database(location)) as database:
        for start in range(0, len(names), 20_000):
            part = list(enumerate(names[start : start + 20_000], start))
            people = [Person(10**6 + n, name, 2) for n, name in part]
            entry = {"time": 1e9, "caller": "desk", "action": "register", "request": "filler"}
            entry |= {"outcome": "enrolled", "details": {"text": ["Enrolled ", 0]}}
            with database.writing() as connection:
                writer, rows = (
                    Writer(database, connection),
                    (person_row(PLAIN, p, 2) for p in people),
                )
                insert_rows(connection, schema.people, list(rows))
                numbered = enumerate(people, writer.events.last_number() + 1)
                writer.events.insert(
                    [{**entry, "number": n, "subjects": [p.name]} for n, p in numbered]
                )
                for n, name in part[: max(0, cases - 100 - start)]:
                    writer.books.cases.begin(filler_case(n, name, names[-1 - n]))


def filler_case(n, a, b):
    parties = Party(10**6 + n, a), Party(10**7 + n, b, score=200.0)
    case = StoredCase(101 + n, parties, False, 10**9, "desk")
    return case if n % 2 else replace(case, outcome="distinct", settled=10**9, settled_by="x")


def time_views(location, middle):
    from playwright.sync_api import sync_playwright

    with irisgrid.open(location) as gallery:
        token = issue_token(gallery.connection.run, "bench", RIGHTS)
    address = f"127.0.0.1:{free_port()}"
    client = httpx.Client(
        base_url=f"http://{address}", headers={"Authorization": f"Bearer {token}"}
    )
    seconds = {}
    with served(location, "--http", address), sync_playwright() as playwright:
        for name, path in {
            "HTTP: 50 subjects": "subjects?limit=50&start=2",
            "HTTP: 50 open cases, from the middle": f"cases?limit=50&after={middle}",
            "HTTP: one subject's record": "subject?subject=real 050",
        }.items():
            seconds[name] = median_time(
                lambda p: client.get(p).raise_for_status(), [f"/v1/{path}"] * 41
            )
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        (page := chromium.new_page()).goto(f"http://{address}")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.wait_for_selector("td")
        for name, view in {
            "Console: the open cases": ["cases", "td"],
            "Console: a case, with its eyes": ["case?number=50", ".rings img"],
            "Console: the subjects": ["subjects?start=2", "td"],
        }.items():
            seconds[name] = np.median([page.evaluate(TIME_VIEW, view) for _ in range(31)])
    for command in ("list", "cases"):
        run = partial(subprocess.run, check=True, capture_output=True)
        seconds[f"`irisgrid {command}`"] = median_time(run, [[IRISGRID, command, location]] * 4)
    with irisgrid.open(location) as gallery:
        gallery.forget("real 001")
        seconds["`audit --subject`"] = once(lambda: list(gallery.audit(subject="real 050")))
        seconds["`delete --forget`"] = once(lambda: gallery.forget("real 050"))
    return seconds


#: Seconds from a change of address until the view has drawn something.
TIME_VIEW = """async ([address, selector]) => {
    location.hash = "search";
    while (!document.querySelector("#drop")) await new Promise((go) => setTimeout(go));
    const began = performance.now();
    location.hash = address;
    while (!document.querySelector(selector)) await new Promise((go) => setTimeout(go));
    return (performance.now() - began) / 1000;
}"""


@main.command()
@click.option("--postgres", is_flag=True, help="In place of SQLite.")
@click.option("--subjects", default=1_000_000, show_default=True)
@click.option("--cases", default=100_000, show_default=True)
def lists(postgres, subjects, cases):
    """Time the lists and the console with a hundred subjects and cases, and with many."""
    columns = []
    for size in ((100, 100), (subjects, cases)):
        with running_postgres() if postgres else tempfile.TemporaryDirectory() as location:
            fill(location, *size)
            columns.append(time_views(location, size[1] // 2 - 1))
    rows = [[name, *(readable(column[name]) for column in columns)] for name in columns[0]]
    print_table(["", "100 and 100", f"{subjects:,} and {cases:,}"], rows)


if __name__ == "__main__":
    main()
