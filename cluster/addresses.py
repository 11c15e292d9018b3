"""The URLs that name galleries and queues, and the secrets that go with them."""

import ipaddress
import os
import re
from pathlib import Path

QUEUE_SCHEMES = ("redis://", "rediss://", "unix://")
POSTGRES_SCHEMES = ("postgresql://", "postgres://")


def without_password(url: str) -> str:
    """The URL as it may be shown."""
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(//[^:/]*:).*@", r"\1***@", url))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def secret(variable: str) -> str | None:
    """The variable's value, or the contents of the file that VARIABLE_FILE names."""
    path = os.environ.get(f"{variable}_FILE")
    return Path(path).read_text().strip() if path else os.environ.get(variable)
