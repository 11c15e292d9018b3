"""A gallery, the same to its user in process and through a cluster's queue."""

import builtins
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self, Unpack

from cluster.control import RequestControl
from cluster.defaults import DEFAULT_TIMEOUT
from cluster.model.answers import (
    Authentication,
    Copied,
    Duplicate,
    EnrolledImage,
    Forgotten,
    ListedSubject,
    Recapture,
    Registration,
    Restored,
    SubjectRecord,
)
from cluster.model.case import Case, Decision
from cluster.model.event import Event
from cluster.model.policy import Policy
from cluster.model.status import Checkup, Status
from cluster.registry import administering, auditing, browsing, correcting, erasing
from cluster.registry.enrolling import Enrol, EnrolPolicy
from cluster.registry.reopening import Reopen
from cluster.registry.settling import Resolve
from cluster.store import OnStep
from irisgrid.gallery import desk, duplicate_pairs, enrolment, searches, transfers
from irisgrid.gallery.connection import Connection, batches, paged
from irisgrid.gallery.location import Location
from irisgrid.gallery.results import Deleted, Enrolment, Identification
from irisgrid.inputs.captures import best_of_one_eye
from irisgrid.inputs.extractor import Extractor, usable
from irisgrid.inputs.samples import Image, Probe, Sample
from irisgrid.progress import Progress, silently
from scheduler.options import DEFAULT_FALSE_PAIRS
from workers.errors import InvalidRequest
from workers.label import Eye


def open(location: str | os.PathLike[str], timeout: float = DEFAULT_TIMEOUT) -> "Gallery":
    """A gallery in a directory or in PostgreSQL, or at a cluster's queue URL.

    The first enrolment creates it. `timeout` is how many seconds to wait for a cluster's answer.
    """
    return Gallery(location, timeout)


class Gallery:
    """Safe to share between threads. `connection` is for irisgrid's own interfaces."""

    def __init__(
        self, location: str | os.PathLike[str] | Connection, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        if not isinstance(location, Connection):
            location = Connection(Location(location, timeout), Extractor())
        self.connection, self._run = location, location.run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.location.close()

    def exists(self) -> bool:
        """False until something has been enrolled there."""
        return self.connection.location.exists()

    def on_behalf_of(self, caller: str, request_id: str | None = None) -> "Gallery":
        """The same gallery, with `caller` in the record of events.

        With a `request_id`, use it for one call that writes, which a repeat will not redo.
        """
        once = {"id": request_id} if request_id else {}
        return Gallery(self.connection.sending(caller=caller, **once))

    # Enrolling and searching

    def enroll(
        self,
        subject: str,
        image: Image,
        *,
        eye: Eye | None = None,
        measurements: Mapping[str, float] | None = None,
        force: bool = False,
        allow_erased: bool = False,
    ) -> bool:
        """Add an image, or a record's usable ones, or raise RejectedImage.

        False if the subject already has the picture. Without `force`, an image that plainly is not
        the subject's eye raises WrongEye.
        """
        policy = EnrolPolicy(force, all_or_none=True, allow_erased=allow_erased)
        samples = [Sample(image, subject, eye, measurements or {})]
        results = enrolment.enrol_together(self.connection, samples, enrolment.EnrolTerms(policy))
        return any(result.status == "enrolled" for result in results)

    def enroll_many(
        self,
        samples: Iterable[Sample],
        *,
        force: bool = False,
        measures: Sequence[str] = (),
        noise: Sequence[float] = (),
        allow_erased: bool = False,
    ) -> Iterator[Enrolment]:
        """Enrol on all cores as the results are read. Each is stored by the time it is yielded.

        `measures` and `noise` are as for `measure`, but are kept only once an image is enrolled.
        """
        policy = EnrolPolicy(force, allow_erased=allow_erased)
        terms = enrolment.EnrolTerms(policy, tuple(measures), tuple(map(float, noise)))
        return enrolment.enrol_many(self.connection, samples, terms)

    def identify(
        self,
        *images: Image,
        measurements: Mapping[str, float] | None = None,
        **options: Unpack[searches.SearchKeywords],
    ) -> Identification:
        """Search for the person whose eye or eyes these are, or raise RejectedImage."""
        samples = tuple(Sample(image, measurements=measurements or {}) for image in images)
        name = ", ".join(str(image) for image in images if isinstance(image, str | os.PathLike))
        self.connection.location.backend()
        return searches.search(
            self.connection, Probe(name, samples), searches.search_options(options)
        )

    def identify_many(
        self, probes: Iterable[Probe], **options: Unpack[searches.SearchKeywords]
    ) -> Iterator[Identification]:
        """Search on all cores, and yield a result for each probe, in order, whatever goes wrong."""
        self.connection.location.backend()
        return searches.search_many(self.connection, probes, searches.search_options(options))

    def dedupe(
        self,
        false_pairs: float = DEFAULT_FALSE_PAIRS,
        progress: Progress = silently,
        against: "Gallery | None" = None,
    ) -> builtins.list[Duplicate]:
        """All pairs of subjects who are one person, best first: here, or one here and one there.

        `false_pairs` is how many wrong pairs to expect in the whole run. Within a gallery, each
        pair gets a case, and work is saved as it is done, so a later run does only what is left.
        The searched gallery's `status().strangers` then says whether strangers scored too high.
        """
        if not against:
            return duplicate_pairs.pairs_within(self.connection, false_pairs, progress)
        names = (listed.subject for listed in self.list())
        return duplicate_pairs.pairs_between(
            self.connection, names, against.connection, false_pairs, progress
        )

    # At the desk

    def register(
        self,
        subject: str,
        *images: Image,
        eyes: Sequence[Eye | None] = (),
        measurements: Mapping[str, float] | None = None,
        **options: Unpack[desk.RegisterOptions],
    ) -> Registration:
        """Enrol a person, unless they are there already. `eyes` has a label for each image.

        An image that cannot be used gives a status, and raises nothing.
        """
        samples = desk.samples_of(subject, images, eyes, measurements)
        return desk.register(self.connection, subject, samples, **options)

    def register_many(
        self, samples: Iterable[Sample], **options: Unpack[desk.RegisterOptions]
    ) -> Iterator[Registration]:
        """Register each subject with all their samples, on all cores, whatever goes wrong."""
        return desk.register_many(self.connection, samples, **options)

    def authenticate(
        self,
        subject: str,
        *images: Image,
        eyes: Sequence[Eye | None] = (),
        fmr: float | None = None,
        any_rotation: bool = False,
    ) -> Authentication:
        """Say whether these are the eyes of the subject who is claimed."""
        samples = desk.samples_of(subject, images, eyes)
        return desk.authenticate(self.connection, samples, fmr, any_rotation)

    # Cases

    def cases(
        self, after: int = 0, limit: int | None = None, settled: bool = False
    ) -> Iterator[Case]:
        """The open cases, or the settled ones, that are numbered above `after`, oldest first."""

        def page(last: Case | None, size: int) -> Sequence[Case]:
            return self._run(browsing.Cases(last.case if last else after, size, settled))

        return paged(page, limit)

    def case(self, case: int) -> Case:
        return self._run(browsing.ShowCase(case))

    def resolve(
        self,
        case: int,
        *,
        merge_into: str | None = None,
        distinct: bool = False,
        refuse: bool = False,
        note: str = "",
        leave_out: Iterable[int] = (),
        force: bool = False,
    ) -> Case:
        """Settle a case in one of three ways, or raise AlreadySettled.

        A capture that does not fit the subject's eyes raises WrongEye, unless its number is in
        `leave_out`, which erases it, or `force` is given.
        """
        ways: dict[Decision, bool] = {
            "merged": merge_into is not None,
            "distinct": distinct,
            "refused": refuse,
        }
        if sum(ways.values()) != 1:
            raise InvalidRequest("choose one decision: merge into a subject, distinct, or refuse")
        decision = max(ways, key=ways.__getitem__)
        return self._run(Resolve(case, decision, merge_into, note, tuple(leave_out), force))

    def reopen(self, case: int, note: str = "") -> Case:
        """Undo a merge, or a decision of distinct. Return the new case that asks again."""
        return self._run(Reopen(case, note))

    # Records

    def list(self, start: str = "", limit: int | None = None) -> Iterator[ListedSubject]:
        """The subjects in the order of their names, from `start` on."""

        def page(last: ListedSubject | None, size: int) -> Sequence[ListedSubject]:
            return self._run(browsing.List(last.subject if last else start, bool(last), size))

        return paged(page, limit)

    def to_recapture(self, start: str = "", limit: int | None = None) -> Iterator[Recapture]:
        """Of the subjects that `list` gives, those who might not be found again, and why."""

        def page(last: Recapture | None, size: int) -> Sequence[Recapture]:
            return self._run(
                browsing.ToRecapture(last.subject if last else start, bool(last), size)
            )

        return paged(page, limit)

    def show(self, subject: str) -> SubjectRecord:
        """A subject's captures, measurements and cases, or raise UnknownSubject."""
        return self._run(browsing.Show(subject))

    def templates(self, subject: str) -> tuple[EnrolledImage, ...]:
        """What is enrolled of a subject: each with its `eye`, `template` and `capture` number."""
        return self._run(browsing.Fetch(subject))

    def delete_capture(self, subject: str, capture: int) -> SubjectRecord:
        return self._run(correcting.DeleteCapture(subject, capture))

    def replace_capture(
        self,
        subject: str,
        capture: int,
        image: Image | Sample,
        *,
        eye: Eye | None = None,
        force: bool = False,
    ) -> SubjectRecord:
        """Without `force`, an image that does not match the capture's eye raises WrongEye."""
        sample = replace(image if isinstance(image, Sample) else Sample(image), subject=subject)
        found = [
            one for one in self.connection.extractor(sample) if not eye or one.eye in (eye, None)
        ]
        if not (best := best_of_one_eye(found)):
            raise InvalidRequest(f"the file holds {len(found)} images: give one, or say which eye")
        new = enrolment.as_record(sample, best, usable([best])[0])
        return self._run(
            correcting.ReplaceCapture(
                subject, capture, new.template, eye or new.eye, new.source, force
            )
        )

    def move_capture(
        self, subject: str, capture: int, other: str, force: bool = False
    ) -> SubjectRecord:
        """Give a misfiled capture to its owner. With `force`, that may be a new subject."""
        return self._run(correcting.MoveCapture(subject, capture, other, force))

    def relabel(
        self, subject: str, labels: Mapping[int, Eye | None], force: bool = False
    ) -> SubjectRecord:
        """Give captures, by their numbers, other labels."""
        return self._run(correcting.Relabel(subject, tuple(labels.items()), force))

    def remeasure(self, subject: str, measurements: Mapping[str, float | None]) -> SubjectRecord:
        """Correct a subject's measurements. None erases one."""
        values = {name: None if v is None else float(v) for name, v in measurements.items()}
        return self._run(correcting.Remeasure(subject, values))

    def rename(self, subject: str, name: str, allow_erased: bool = False) -> SubjectRecord:
        return self._run(correcting.Rename(subject, name, allow_erased))

    def delete(self, *subjects: str) -> Deleted:
        """Remove subjects, and say how many templates each had. `erasures` says what else went."""
        return Deleted(self._run(erasing.Delete(tuple(dict.fromkeys(subjects)))))

    def forget(self, *subjects: str) -> builtins.list[Forgotten]:
        """As `delete`, and take all their names out of the cases and the events too."""
        parts = enumerate(batches(dict.fromkeys(subjects), erasing.MAX_FORGOTTEN))
        return [
            one
            for n, part in parts
            for one in self.connection.for_write(n).run(erasing.Forget(part))
        ]

    def copy_to(
        self,
        target: "Gallery",
        subjects: Iterable[str] | None = None,
        allow_erased: bool = False,
        decrypt: bool = False,
    ) -> Iterator[Copied]:
        """Add some subjects, or all, to another gallery, as the results are read."""
        names = (one.subject for one in self.list()) if subjects is None else subjects
        return transfers.copy_subjects(
            self.connection, target.connection, names, allow_erased, decrypt
        )

    # Events

    def events(self, after: int = 0, limit: int | None = None, wait: float = 0) -> Iterator[Event]:
        """What has happened since that event. If nothing has, wait up to so many seconds."""

        def page(last: Event | None, size: int) -> Sequence[Event]:
            return self._run(
                auditing.Events(last.number if last else after, size, 0 if last else wait)
            )

        return paged(page, limit)

    def audit(self, since: datetime | None = None, subject: str | None = None) -> Iterator[Event]:
        """The events from a time on, or one person's. A time without a zone is taken as UTC."""

        def page(last: Event | None, size: int) -> Sequence[Event]:
            return self._run(
                auditing.Audit(last.number if last else 0, size, seconds_of(since), subject)
            )

        return paged(page, None)

    # The gallery as a whole

    def status(self) -> Status:
        return self._run(administering.Describe())

    def policy(self, /, **changes: Any) -> Policy:
        """The registry's limits, after any changes to them. The keywords are `Policy`'s fields."""
        if changes:
            self._run(administering.SetPolicy(changes))
        return self._run(administering.ShowPolicy())

    def measure(self, names: Sequence[str], noise: Sequence[float] = ()) -> None:
        """Keep these measurements from now on. `noise` gives their within-person deviations."""
        self._run(Enrol((), tuple(names), tuple(map(float, noise))))

    def drop_measure(self, name: str) -> None:
        """Stop keeping a measurement, and erase its values."""
        self._run(administering.DropMeasure(name))

    def check(self, repair: bool = False, progress: OnStep = lambda *_: None) -> Checkup:
        """Verify every record. With `repair`, remove the damaged ones, so the rest can serve."""
        return self._run(administering.Check(repair), RequestControl(progress))

    def restore(
        self,
        backup: transfers.Place,
        erasures: Sequence[transfers.Place] = (),
        progress: OnStep = lambda *_: None,
    ) -> Restored:
        """Put a backup in this gallery's place. Whoever was erased since stays erased.

        `erasures` are records of them from another place, if the gallery has moved.
        """
        return transfers.restore(self.connection, backup, erasures, progress)

    def reshard(self, count: int) -> None:
        """Change the number of a running cluster's shards, and wait until the new ones serve."""
        self.connection.location.queue().reshard(count)


def seconds_of(time: datetime | None) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else 0
