"""Play many games, and count what came of each kind of step.

python -m tests.registry_model --steps 100000 --seed 0 [--postgres]

Game N has the seed N, so `--seed N --steps 80` plays one that failed again.
"""

import argparse
import os
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psycopg

from tests.postgres import running_postgres
from tests.registry_model.game import STEPS, play
from tests.registry_model.pictures import by_digest

IN_MEMORY = Path("/dev/shm")


@contextmanager
def fresh_gallery(postgres):
    """Yield its location, and a folder for its backups."""
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if IN_MEMORY.is_dir() else None) as folder:
        # A gallery in PostgreSQL keeps its record of erasures there.
        os.environ["XDG_STATE_HOME"] = folder
        if not postgres:
            yield Path(folder, "gallery"), Path(folder)
            return
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute("CREATE DATABASE game")
            try:
                yield postgres.replace("/postgres?", "/game?"), Path(folder)
            finally:
                connection.execute("DROP DATABASE game WITH (FORCE)")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.registry_model", description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="the first game's")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    by_digest()
    counts, failed, start = Counter(), [], time.monotonic()
    with running_postgres() if options.postgres else nullcontext() as postgres:
        for seed, played in enumerate(range(0, options.steps, STEPS), options.seed):
            with fresh_gallery(postgres) as (location, folder):
                try:
                    counts += play(location, folder, seed, min(STEPS, options.steps - played))
                except Exception:
                    traceback.print_exc()
                    failed.append(seed)
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind:<26}{outcome:<18}{count:>7,}")
    each = 1000 * (time.monotonic() - start) / max(counts.total(), 1)
    print(
        f"{counts.total():,} steps passed, at {each:.1f} ms each. Failed games: {failed or 'none'}"
    )
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
