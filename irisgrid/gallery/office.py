"""A registry's back office: looking records up, settling cases, correcting, and copying."""

import builtins
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from cluster.model.answers import Duplicate
from cluster.model.names import canonical
from cluster.registry import browsing, correcting, moving, settling
from cluster.registry.answers import Case, Copied, Forgotten, ListedSubject, SubjectRecord
from cluster.requests import MAX_RECORDS
from cluster.store.audit import AuditEntry
from irisgrid.gallery.connection import GalleryHandle, record_of
from irisgrid.inputs.extraction import usable
from irisgrid.inputs.samples import Image, Sample
from workers.errors import InvalidRequest, UnknownSubject
from workers.eyes import Eye

Item = TypeVar("Item")


class BackOffice(GalleryHandle):
    def list(self, start: str = "", limit: int | None = None) -> Iterator[ListedSubject]:
        """The subjects in the order of their names, from `start` on."""

        def page(last: ListedSubject | None, size: int) -> Sequence[ListedSubject]:
            return self.run(browsing.List(last.subject if last else start, bool(last), size))

        return _paged(page, limit)

    def show(self, subject: str) -> SubjectRecord:
        """A subject's captures, measurements and cases, or raise UnknownSubject."""
        return self.run(browsing.Show(subject))

    def cases(
        self, after: int = 0, limit: int | None = None, settled: bool = False
    ) -> Iterator[Case]:
        """The open cases, or the settled ones, that are numbered above `after`, oldest first."""

        def page(last: Case | None, size: int) -> Sequence[Case]:
            return self.run(browsing.Cases(last.case if last else after, size, settled))

        return _paged(page, limit)

    def case(self, case: int) -> Case:
        return self.run(browsing.ShowCase(case))

    def resolve(
        self,
        case: int,
        *,
        merge_into: str | None = None,
        distinct: bool = False,
        refuse: bool = False,
        note: str = "",
    ) -> Case:
        """Settle a case in one of three ways, or raise AlreadySettled."""
        ways: dict[settling.Decision, bool] = {
            "merged": merge_into is not None,
            "distinct": distinct,
            "refused": refuse,
        }
        if sum(ways.values()) != 1:
            raise InvalidRequest("choose one decision: merge into a subject, distinct, or refuse")
        return self.run(settling.Resolve(case, max(ways, key=ways.__getitem__), merge_into, note))

    def open_cases(self, pairs: Sequence[Duplicate]) -> builtins.list[Duplicate]:
        """See that each pair has a case, and return those that are not settled as distinct."""
        batches = enumerate(_batches(pairs, settling.MAX_PAIRS))
        answers = (self.for_write(n).run(settling.OpenCases(batch)) for n, batch in batches)
        settled = itertools.chain.from_iterable(answers)
        return [pair for pair, distinct in zip(pairs, settled, strict=True) if not distinct]

    def delete_capture(self, subject: str, capture: int) -> SubjectRecord:
        return self.run(correcting.DeleteCapture(subject, capture))

    def replace_capture(
        self,
        subject: str,
        capture: int,
        image: Image | Sample,
        *,
        eye: Eye | None = None,
        force: bool = False,
    ) -> SubjectRecord:
        """Without `force`, an image that plainly shows another eye raises InvalidRequest."""
        sample = replace(image if isinstance(image, Sample) else Sample(image), subject=subject)
        found = [one for one in self.extractor(sample) if not eye or one.eye in (eye, None)]
        if len(found) != 1:
            raise InvalidRequest(f"the file holds {len(found)} images: give one, or say which eye")
        new = record_of(sample, found[0], usable(found)[0])
        return self.run(
            correcting.ReplaceCapture(
                subject, capture, new.template, eye or new.eye, new.source, force
            )
        )

    def relabel(
        self, subject: str, labels: Mapping[int, Eye | None], force: bool = False
    ) -> SubjectRecord:
        """Give captures, by their numbers, other labels."""
        return self.run(correcting.Relabel(subject, tuple(labels.items()), force))

    def remeasure(self, subject: str, measurements: Mapping[str, float | None]) -> SubjectRecord:
        """Correct a subject's measurements. None erases one."""
        values = {name: None if v is None else float(v) for name, v in measurements.items()}
        return self.run(correcting.Remeasure(subject, values))

    def forget(self, *subjects: str) -> builtins.list[Forgotten]:
        """As `delete`, and take the names out of the cases and the audit record too."""
        batches = enumerate(_batches(dict.fromkeys(subjects), correcting.MAX_FORGOTTEN))
        return [one for n, b in batches for one in self.for_write(n).run(correcting.Forget(b))]

    def audit(
        self, since: datetime | None = None, subject: str | None = None
    ) -> Iterator[AuditEntry]:
        """The audit record in order of time. A time without a zone is taken to be in UTC."""
        start: float | None = seconds_of(since)
        while start is not None:
            page = self.run(browsing.Audit(start, subject))
            yield from page.entries
            start = page.next

    def copy_to(
        self,
        target: "BackOffice",
        subjects: Iterable[str] | None = None,
        allow_erased: bool = False,
    ) -> Iterator[Copied]:
        """Add some subjects, or all, to another gallery, as the results are read."""
        names = (one.subject for one in self.list()) if subjects is None else subjects
        writes = itertools.count()
        for batch in _batches(names, moving.MAX_EXPORTED):
            parcel = self.run(moving.Export(batch))
            results = target.add_parcel(parcel, allow_erased, writes)
            for name in batch:
                unknown = Copied(name, "error", reason=str(UnknownSubject.named(name)))
                yield results.get(name) or results.get(canonical(name), unknown)

    def add_parcel(
        self, parcel: moving.ExportedSubjects, allow_erased: bool, writes: Iterator[int]
    ) -> dict[str, Copied]:
        """Import it in as many writes as its size takes. `writes` numbers them."""
        results: dict[str, Copied] = {}
        for piece in _pieces(parcel):
            for one in self.for_write(next(writes)).run(moving.Import(piece, allow_erased)):
                before = results.get(one.subject, replace(one, templates=0))
                status = one if one.status != "already_there" else before
                results[one.subject] = replace(status, templates=before.templates + one.templates)
        return results


def seconds_of(time: datetime | None) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else 0


def _pieces(parcel: moving.ExportedSubjects) -> Iterator[moving.ExportedSubjects]:
    """Each piece of a subject repeats their first capture, by which the target knows them again."""
    if len(parcel.records) <= MAX_RECORDS:
        yield from [parcel] if parcel.records else []
        return
    for first, *rest in parcel.by_subject().values():
        for batch in [*_batches(rest, MAX_RECORDS - 1)] or [()]:
            yield replace(parcel, records=(first, *batch))


def _batches(items: Iterable[Item], size: int) -> Iterator[tuple[Item, ...]]:
    rest = iter(items)
    return iter(lambda: tuple(itertools.islice(rest, size)), ())


def _paged(page: Callable[[Item | None, int], Sequence[Item]], limit: int | None) -> Iterator[Item]:
    """`page` takes the last item so far, and how many to get."""
    last, count = None, 0
    while size := browsing.MAX_PAGE if limit is None else min(browsing.MAX_PAGE, limit - count):
        yield from (items := page(last, size))
        if len(items) < size:
            return
        last, count = items[-1], count + size
