"""Arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from workers.oracles.choices import SMOOTH_FIELD, PaperOracle
from workers.oracles.protocol import Oracle
from workers.oracles.settings import CLASSIFIERS, PAPER_SIZES

Command = TypeVar("Command", bound=Callable[..., Any])

gallery_argument = click.argument("location", metavar="GALLERY")
sources_argument = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON line per result.")
plot_option = click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw it to a PNG, SVG or PDF."
)
rotation_option = click.option(
    "--any-rotation", is_flag=True, help="Search the full circle, at several times the cost."
)
allow_erased_option = click.option(
    "--allow-erased", is_flag=True, help="Bring back people who were erased, too."
)
limit_option = click.option(
    "--limit", type=click.IntRange(1), help="How many to list [100; with --json, all]."
)


def example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  irisgrid {command}" for command in commands)


def comma_separated(text: str | None) -> tuple[str, ...]:
    return tuple(part.strip() for part in (text or "").split(",") if part.strip())


def assignments(texts: Sequence[str]) -> list[tuple[str, str]]:
    """From the values of an option of the form NAME=VALUE."""
    if wrong := [text for text in texts if "=" not in text]:
        raise click.UsageError(f"{wrong[0]!r} needs an equals sign")
    split = (text.rpartition("=") for text in texts)
    return [(name.strip(), value.strip()) for name, _, value in split]


def oracle_options(command: Command) -> Command:
    """The choice of oracle, which `pop_oracle` reads."""
    sizes = click.Choice(PAPER_SIZES)
    for option in (
        click.option(
            "--skip-masked", is_flag=True, default=None, help="Paper: omit masked blocks."
        ),
        click.option("--classifier", type=click.Choice(CLASSIFIERS), help="Paper [std-x]."),
        click.option("--search", type=sizes, help="Paper: search distance Nh [12]."),
        click.option("--block", type=sizes, help="Paper: block size Bl [12]."),
        click.option(
            "--oracle",
            type=click.Choice(["smooth", "paper"]),
            default="smooth",
            help="The smooth field (default), or Monro and Rakshit's matcher.",
        ),
    ):
        command = option(command)
    return command


def pop_oracle(options: dict[str, Any]) -> Oracle:
    settings = {
        name: options.pop(name) for name in ("block", "search", "classifier", "skip_masked")
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if options.pop("oracle") == "paper":
        return PaperOracle(**given)
    if given:
        raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} needs --oracle paper")
    return SMOOTH_FIELD
