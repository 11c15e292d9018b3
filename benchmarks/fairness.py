"""One token's searches and deletions, while another sends the heaviest requests allowed."""

import http.client
import io
import multiprocessing
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click
import httpx
import numpy as np
from PIL import Image

from benchmarks import large_gallery
from benchmarks.distractors import load_sets
from benchmarks.tables import print_table
from benchmarks.timing import once, readable
from cluster.defaults import DEFAULT_COST_LIMIT
from cluster.model.names import MAX_NAMED
from irisgrid.http.admission import MAX_REQUESTS_A_TOKEN
from tests.support import IRISGRID, free_port, served, until
from workers.oracles.choices import DEARER
from workers.reading.limits import MAX_IMAGES
from workers.synthetic import Capture, render_eye

#: The longest that a load may run, in seconds.
LONGEST = 120


def picture(identity, visit=0, size=None):
    image = Image.fromarray(render_eye(10**6 + identity, Capture.random(identity + visit)))
    (image.resize(size) if size else image).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def loads(eyes):
    """Each one's path, fields and files."""
    many = [("image", picture(n)) for n in range(MAX_IMAGES)]
    affordable = many[: max(1, DEFAULT_COST_LIMIT // (DEARER * eyes))]
    longest = {"shortlist": DEFAULT_COST_LIMIT // (DEARER * len(affordable)), "any_rotation": True}
    names = {"exclude": [f"synthetic/{n}" for n in range(MAX_NAMED)]}
    one_eye = [("image", picture(0, visit)) for visit in range(MAX_IMAGES)]
    return {
        "Jobs at the cost limit": ("jobs", longest, affordable),
        "Searches with 32 images at any rotation": ("identify", {"any_rotation": True}, many),
        "Searches that name 10,000 subjects": ("identify", names, many[:1]),
        "Searches with 32 million pixels": (
            "identify",
            {},
            [("image", picture(0, 0, (6500, 4900)))],
        ),
        "Uploads of 30 MB": ("identify", {}, [("image", many[0][1] + bytes(30 * 10**6))]),
        "Ordinary searches": ("identify", {}, many[:1]),
        "Enrolments of 32 images": ("subjects", {"subject": "heavy"}, one_eye),
        "Inspections": ("inspect", {}, many[:1]),
    }


def flood(address, token, load, answered, stop, outcomes):
    """As many at once as a token may have. Jobs, which return at once, are sent until refused."""
    path, fields, files = load
    request = httpx.Request("POST", "http://unused", data=fields, files=files)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": request.headers["content-type"]}
    body, ends = request.read(), time.monotonic() + LONGEST

    def send(_):
        statuses = Counter()
        while not stop.is_set() and time.monotonic() < ends:
            connection = http.client.HTTPConnection(address, timeout=LONGEST)
            try:
                connection.request("POST", f"/v1/{path}", body, headers)
                statuses[status := connection.getresponse().status] += 1
            except OSError:
                statuses[status := "closed"] += 1
            connection.close()
            answered.set()
            stop.wait(0 if status in (200, 202) else 1)
        return statuses

    with ThreadPoolExecutor(MAX_REQUESTS_A_TOKEN) as threads:
        outcomes.put(sum(threads.map(send, range(MAX_REQUESTS_A_TOKEN)), Counter()))


def measure(client, probes):
    """The seconds that each search takes, and the slowest of the deletions among them."""

    def call(*arguments, **options):
        time.sleep(0.02)
        return once(lambda: client.request(*arguments, **options).raise_for_status())

    searches, deletions = [], []
    for number, image in enumerate(probes):
        if number % 5 == 0:
            call("POST", "subjects", data={"subject": "passing"}, files={"image": image})
        searches.append(call("POST", "identify", files={"image": probes[number - 7]}))
        if number % 5 == 2:
            deletions.append(call("DELETE", "subjects", params={"subject": "passing"}))
    return np.array(searches), max(deletions)


def measure_beside(client, probes, *load):
    """Timing begins once the load has had its first answer. The caller must end the load."""
    spawn = multiprocessing.get_context("spawn")
    answered, stop, outcomes = spawn.Event(), spawn.Event(), spawn.Queue()
    spawn.Process(target=flood, args=(*load, answered, stop, outcomes), daemon=True).start()
    answered.wait(LONGEST)
    figures = measure(client, probes)
    stop.set()
    return figures, outcomes


@click.command(help=__doc__ + " The gallery is synthetic.")
@click.argument("only", nargs=-1)
@click.option("--eyes", default=10_000, show_default=True)
def main(only, eyes):
    address, probes = f"127.0.0.1:{free_port()}", [picture(100 + n) for n in range(60)]
    with tempfile.TemporaryDirectory(prefix="irisgrid-bench-", dir=".") as folder:
        large_gallery.build(folder, load_sets(()), eyes)

        def token(*words):
            return subprocess.check_output([IRISGRID, "token", folder, *words], text=True).strip()

        light = {"Authorization": f"Bearer {token('light', '--rights', 'search,enroll,admin')}"}
        with (
            served(folder, "--http", address),
            httpx.Client(base_url=f"http://{address}/v1/", headers=light, timeout=60) as client,
        ):
            measure(client, probes[:10])
            rows = [("Nothing", *measure(client, probes), "")]
            for name, load in loads(eyes).items():
                if only and not any(word in name for word in only):
                    continue
                heavy = token("heavy", "--rights", "search,enroll")
                figures, outcomes = measure_beside(client, probes, address, heavy, load)
                token("heavy", "--revoke")
                rows.append((name, *figures, dict(outcomes.get())))
                until(lambda: not client.get("status").json()["cluster"]["queue_depth"])
    alone = np.median(rows[0][1])
    print_table(
        [
            "The other token sends",
            "Search, median",
            "Times alone",
            "p95",
            "Slowest deletion",
            "Its statuses",
        ],
        [
            [
                name,
                readable(np.median(taken)),
                f"{np.median(taken) / alone:.1f}",
                readable(np.quantile(taken, 0.95)),
                readable(deletion),
                statuses,
            ]
            for name, taken, deletion, statuses in rows
        ],
    )


if __name__ == "__main__":
    main()
