"""Keeping a program running, as systemd would."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

import psutil


class Service:
    """When the program ends, its process group is killed, and it starts again after a second."""

    def __init__(self, command, log, **popen):
        self._start = lambda file: subprocess.Popen(
            command, stdout=file, stderr=file, start_new_session=True, **popen
        )
        self.log, self.process, self.starts = log, None, 0
        self.wanted, self._ended = threading.Event(), False
        self.wanted.set()
        log.touch()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def family(self):
        with suppress(psutil.Error):
            main = psutil.Process(self.process.pid)
            return [main, *main.children(recursive=True)]
        return []

    def kill(self):
        """`kill -9` of the program and all that it has started."""
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()

    def end(self):
        self._ended = True
        self.wanted.set()
        while self._thread.is_alive():
            self.kill()
            self._thread.join(0.2)

    def _supervise(self):
        while self.wanted.wait() and not self._ended:
            with self.log.open("ab") as file:
                self.process, self.starts = self._start(file), self.starts + 1
            self.process.wait()
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            time.sleep(0 if self._ended else 1)
