"""A bounded load of enrolments, deletions and searches, and the history that it leaves."""

import itertools
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import redis

from cluster.records import Record
from cluster.remote.queue import messages
from cluster.requests import Delete, Enrol, Identify
from scheduler.options import SearchOptions
from tests.support import quick_template
from workers.errors import Busy, IrisgridError

#: Seconds after which an accepted request counts as unanswered.
PATIENCE = 180


class Unanswered(Exception):
    pass


@dataclass
class Event:
    action: str
    person: int
    #: The subject enrolled or deleted, or the one that a search excludes.
    subject: str | None
    began: float
    ended: float = float("inf")
    #: "done", "error" or "unanswered".
    outcome: str = "unanswered"
    found: frozenset = frozenset()


def over_the_queue(client):
    """Unlike the product's client, this never asks again once a request is accepted."""

    def send(request):
        ticket, accepted, deadline = uuid.uuid4().hex, False, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(redis.RedisError, Busy):
                if not accepted:
                    client.submit(request, ticket, PATIENCE)
                    accepted = True
                waiting, answer = client.lanes.look_up(ticket)
                if not (waiting or answer):
                    break
                if answer and not waiting:
                    with suppress(redis.RedisError):
                        client.lanes.collect(ticket, 0)
                    return messages.decode_answer(type(request), answer)
            time.sleep(0.03)
        raise Unanswered

    return send


class Load:
    def __init__(self, send, workers=3, pause=0.15):
        self.history, self._send, self._pause = [], send, pause
        self._people, self._stop = itertools.count(10**6), threading.Event()
        self._threads = ThreadPoolExecutor(3 * workers)
        self._workers = [self._threads.submit(self._work, seed) for seed in range(workers)]

    def stop(self):
        self._stop.set()
        for worker in self._workers:
            worker.result()
        self._threads.shutdown()
        return self.history

    def search(self, person, exclude=None):
        options = SearchOptions(all=True, fpir=1e-8, exclude=(exclude,) if exclude else ())
        probe = quick_template.__wrapped__(person, 2)
        return self._record("search", person, exclude, Identify((probe,), options=options))

    def _work(self, seed):
        """Most people are deleted in the end, so that the gallery hardly grows."""
        chance, kept = random.Random(seed), []
        while not self._stop.is_set():
            person, story = next(self._people), chance.random()
            name = f"{person}a"
            if story < 0.25:
                twin = self._threads.submit(self._register, person, f"{person}b")
                self._register(person, name)
                twin.result()
                self._delete(person, f"{person}b")
            elif story < 0.5:
                enrolment, request = self._enrol(person, name)
                if enrolment.outcome == self._delete(person, name).outcome == "done":
                    self._record("redeliver", person, name, request)
                self.search(person)
                continue
            else:
                self._enrol(person, name)
            self.search(person)
            kept.append(person)
            self.search(chance.choice(kept))
            if len(kept) > 5 and story < 0.95:
                gone = kept.pop(chance.randrange(len(kept)))
                self._delete(gone, f"{gone}a")
                self.search(gone)

    def _register(self, person, name):
        self._enrol(person, name)
        self.search(person, exclude=name)

    def _enrol(self, person, name):
        template = quick_template.__wrapped__(person, int(name.endswith("b")))
        request = Enrol((Record(name, template),))
        return self._record("enrol", person, name, request), request

    def _delete(self, person, name):
        return self._record("delete", person, name, Delete((name,)))

    def _record(self, action, person, subject, request):
        time.sleep(self._pause)
        self.history.append(event := Event(action, person, subject, time.monotonic()))
        try:
            answer = self._send(request)
        except Unanswered:
            return event
        except IrisgridError:
            event.outcome = "error"
        else:
            event.outcome = "done"
            event.found = frozenset(match.subject for match in getattr(answer, "matches", ()))
        event.ended = time.monotonic()
        return event
