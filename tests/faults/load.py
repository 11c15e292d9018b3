"""A bounded load of searches and of writes of each kind, and its history."""

import itertools
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import redis

from cluster.model.answers import Duplicate
from cluster.model.capture import Record
from cluster.registry.browsing import Show
from cluster.registry.deduping import OpenCases
from cluster.registry.enrolling import Enrol
from cluster.registry.erasing import Delete
from cluster.registry.identifying import Identify
from cluster.registry.registering import Register
from cluster.registry.reopening import Reopen
from cluster.registry.settling import Resolve
from cluster.remote.queue import messages
from scheduler.options import SearchOptions
from tests.support import quick_template
from workers.errors import Busy, IrisgridError

#: Seconds after which an accepted request counts as unanswered.
PATIENCE = 180
#: A person's other eye has their number plus this.
OTHER_EYE = 10**9


class Unanswered(Exception):
    pass


@dataclass
class Event:
    action: str
    person: int
    #: The subject written, kept, given back or shown, or the one that a search excludes.
    subject: str | None
    began: float
    ended: float = float("inf")
    #: "done", "error" or "unanswered".
    outcome: str = "unanswered"
    found: frozenset = frozenset()
    #: What became of a registration.
    status: str | None = None
    answer: object = field(default=None, repr=False)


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
            if person % 16 >= 12:
                (self._race if person % 2 else self._merge)(person)
                continue
            if story < 0.25:
                twin = self._threads.submit(self._enrol_and_look, person, f"{person}b")
                self._enrol_and_look(person, name)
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

    def _race(self, person):
        """Three desks register one person at once."""
        names = [f"{person}{desk}" for desk in "abc"]
        others = [self._threads.submit(self._register, person, name) for name in names[1:]]
        desks = [self._register(person, names[0]), *(other.result() for other in others)]
        if all(event.outcome == "done" for event in desks):
            self._record("look", person, None, Show(min(desks, key=_lost_the_race).subject))
            self._record("delete", person, None, Delete(tuple(names)))

    def _merge(self, person):
        """`a` is merged into `b` and out again, while others look for the eye that only `a` has."""
        a, b = f"{person}a", f"{person}b"
        eyes = [(a, person, 0), (a, person + OTHER_EYE, 0), (b, person + OTHER_EYE, 1)]
        records = tuple(
            Record(name, quick_template.__wrapped__(*eye), source=name) for name, *eye in eyes
        )
        self._record("enrol", person, None, Enrol(records))
        self._record("open case", person, None, OpenCases((Duplicate((a, b), 100),)))
        shown = self._record("look", person, None, Show(a)).answer
        if shown and shown.cases:
            request = Resolve(shown.cases[0].case, "merged", b)
            applicant = self._threads.submit(self._register, person, f"{person}c")
            if self._amid_searches("merge", person, b, request).outcome == "done":
                self._amid_searches("reopen", person, a, Reopen(request.case))
                for name in (a, b):
                    self._record("look", person, name, Show(name))
            applicant.result()
            self._record("delete", person, None, Delete((a, b, f"{person}c")))

    def _amid_searches(self, action, person, subject, request):
        write = self._threads.submit(self._record, action, person, subject, request)
        while not write.done():
            self.search(person)
        self.search(person)
        return write.result()

    def _register(self, person, name):
        template = quick_template.__wrapped__(person, "abc".index(name[-1]))
        return self._record(
            "register", person, name, Register(name, (Record(name, template),), fpir=1e-8)
        )

    def _enrol_and_look(self, person, name):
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
            matches = getattr(answer, "matches", ()) or getattr(answer, "candidates", ())
            event.outcome, event.status = "done", getattr(answer, "status", None)
            event.found = frozenset(match.subject for match in matches)
            event.answer = answer if action == "look" else None
        event.ended = time.monotonic()
        return event


def _lost_the_race(event):
    return event.status != "enrolled"
