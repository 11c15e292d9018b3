"""The `render` command."""

from pathlib import Path

import click

from irisgrid.cli.common import output
from irisgrid.cli.common.options import example

ENROLLED_IMAGES, RETURNING, STRANGERS = 2, 3, 2


@click.command(epilog=example("render eyes"))
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--people", type=click.IntRange(RETURNING), default=20, help="How many [20].")
def render(directory: Path, people: int) -> None:
    """Draw synthetic eyes: people to enrol, and visitors to identify."""
    from PIL import Image

    from workers.synthetic import Capture, render_eye

    if directory.exists() and any(directory.iterdir()):
        raise click.UsageError(f"{directory} is not empty")
    visits = range(1, ENROLLED_IMAGES + 1)
    files = [(f"people/person-{n:03}/{visit}", n) for n in range(people) for visit in visits]
    files += [(f"visitors/person-{n:03}", n) for n in range(RETURNING)]
    files += [(f"visitors/stranger-{n + 1}", people + n) for n in range(STRANGERS)]
    for capture, (name, identity) in output.progress(enumerate(files), len(files), "Drawing"):
        (path := directory / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(render_eye(identity, Capture.random(capture))).save(path)
    click.echo(f"Drew {len(files)} synthetic eyes in {directory}.")
