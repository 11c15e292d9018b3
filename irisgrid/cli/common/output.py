"""Results go to standard output, as tables or JSON Lines, and progress to standard error."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from scheduler.strangers import TOO_HIGH
from workers.template.problems import ADVICE

if TYPE_CHECKING:
    from cluster.model.status import Strangers

Item = TypeVar("Item")

#: How many lines of a long list a table shows, unless it is told.
TABLE_LINES = 100


def progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    with progress_bar(label) as advance:
        advance(0, total)
        for done, item in enumerate(items, 1):
            yield item
            advance(done, total)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how much is done, and of how much."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # On a terminal, results print above the bar; in a pipe, they must stay in the pipe.
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_json(result: Any) -> None:
    print(json.dumps(result, default=dataclasses.asdict), flush=True)


def printable(value: object) -> str:
    """Users' text with its control characters escaped, so that it cannot drive the terminal."""
    text = "" if value is None else str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def warn(source: object, reason: object) -> None:
    click.echo(printable(f"{source}: {reason}"), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row, so that a long table is quick and can be searched."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        click.secho("  ".join(cells).rstrip(), bold=bool(header) and line is lines[0])


def print_counts(counts: Mapping[str, int]) -> None:
    click.echo(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))


def print_camera(counts: Mapping[str, int], total: int) -> None:
    """Once for a whole run, say what is true of most of its captures, and so of the camera."""
    for name, count in counts.items():
        if 2 * count > total:
            warn("the camera", f"{name.replace('_', ' ')}, in {count} of {total}. {ADVICE[name]}")


def warn_of_strangers(strangers: "Strangers") -> None:
    if strangers.too_high:
        warn(f"In the searches of {', '.join(strangers.callers) or 'the last week'}", TOO_HIGH)


def page(
    read: Callable[[int | None], Iterable[Item]], limit: int | None, as_json: bool
) -> tuple[list[Item], Item | None]:
    """Return the items for a table, and the next if there is one. JSON is printed as it comes.

    `read` takes the most items that are wanted.
    """
    limit, kept = limit or (None if as_json else TABLE_LINES), list[Item]()
    for count, item in enumerate(read(limit and limit + 1)):
        if count == limit:
            return kept, item
        (print_json if as_json else kept.append)(item)
    return kept, None


def finish(failed: bool) -> None:
    if failed:
        raise click.exceptions.Exit(1)
