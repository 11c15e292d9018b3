"""The `irisgrid` command. Its modules import the engine only inside commands, to start quickly."""

import atexit
import gc
from typing import Any

import click

from irisgrid.cli.admin import check, copy, rekey, reshard, restore, status
from irisgrid.cli.cases import cases, reopen, resolve
from irisgrid.cli.common.options import example
from irisgrid.cli.dedupe import dedupe
from irisgrid.cli.demo import demo
from irisgrid.cli.desk import authenticate, register
from irisgrid.cli.enroll import enroll, measure
from irisgrid.cli.evaluate import evaluate
from irisgrid.cli.identify import identify
from irisgrid.cli.images import inspect, verify
from irisgrid.cli.mosip import mosip, unchecked
from irisgrid.cli.oversight import audit, events, policy, token
from irisgrid.cli.records import correct, delete, list_subjects, show
from irisgrid.cli.render import render
from irisgrid.cli.serve import node, serve
from workers.errors import (
    AgainstPolicy,
    AlreadySettled,
    InvalidRequest,
    IrisgridError,
    UnknownCase,
    UnknownSubject,
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UnknownSubject, UnknownCase, AlreadySettled, AgainstPolicy) as error:
            raise click.ClickException(str(error)) from None
        except InvalidRequest as error:
            raise click.UsageError(str(error)) from None
        except BrokenPipeError:
            raise
        except (IrisgridError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        *(demo, render, enroll, identify, verify, inspect, dedupe, delete, measure, evaluate),
        *(register, authenticate, cases, resolve, reopen, list_subjects, show, correct),
        *(events, audit, policy, token),
        *(serve, node, status, reshard, copy, restore, rekey, check, mosip, unchecked),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("enroll gallery people/", "identify gallery unknown.png"),
)
@click.version_option(package_name="irisgrid")
def main() -> None:
    """Find out whose eye an image shows.

    A GALLERY is a directory, a postgresql:// URL, or the queue URL that `serve` prints. A SOURCE is
    an image, an ISO, CBEFF or ANSI/NIST record, a folder laid out as subject/**/image, or a
    manifest.

    The exit status is 0 if every input got an answer, 1 if some were rejected or failed, and 2 for
    a mistake in the command.
    """
    # Looking for cycles among the libraries' objects would add half a second to every command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
