"""What long-running commands share: their logs, and how they stop."""

import logging
import signal
from typing import NoReturn

import click

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

log_option = click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"]),
    default="info",
    help="`debug` logs every request [info].",
)


def log_as_json(level: str) -> None:
    """One JSON object a line, on standard error. Libraries' own detail could show secrets."""
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    names = {"levelname": "level"}
    handler.setFormatter(
        JsonFormatter(["levelname", "message"], rename_fields=names, timestamp=True)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("irisgrid").setLevel(level.upper())


def exit_on_signals() -> None:
    """Unwind at the first signal to stop, and let no second one cut the clean-up short."""

    def stop(*_: object) -> NoReturn:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
