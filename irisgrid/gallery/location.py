"""Reaching a gallery by its location, on first use."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, cast

from cluster.addresses import POSTGRES_SCHEMES, QUEUE_SCHEMES
from cluster.local import open_local
from cluster.request import Backend
from cluster.store import Store
from workers.errors import GalleryError, InvalidRequest

if TYPE_CHECKING:
    from cluster.remote.queue.client import QueueClient


class Location:
    def __init__(self, location: str | os.PathLike[str], timeout: float) -> None:
        self.text, self._timeout = os.fspath(location), timeout
        if not timeout > 0:
            raise InvalidRequest("the timeout must be above 0")
        self.is_queue = self.text.startswith(QUEUE_SCHEMES)
        if "://" not in self.text:
            self.text = str(Path(location).absolute())
        elif not self.text.startswith(QUEUE_SCHEMES + POSTGRES_SCHEMES):
            raise GalleryError("a gallery is a directory, a postgresql:// URL or a queue's URL")
        self._opened: Backend | None = None
        self._lock = threading.Lock()

    def exists(self) -> bool:
        return self.is_queue or Store.exists(self.text)

    def backend(self, create: bool = False) -> Backend:
        with self._lock:
            if self._opened:
                return self._opened
            if self.is_queue:
                from cluster.remote.queue.client import QueueClient

                self._opened = QueueClient(self.text, self._timeout)
            else:
                self._opened = open_local(self.text, create)
            return self._opened

    def queue(self) -> "QueueClient":
        if not self.is_queue:
            raise InvalidRequest("this needs the queue URL of a running cluster")
        return cast("QueueClient", self.backend())

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened.close()
            self._opened = None
