"""The oracle's side of a search: fetch candidates' strips, compare, and score their subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cluster.records import Person
from cluster.store import Reader
from scheduler.fusion import fuse, least_useful
from scheduler.options import SearchOptions
from scheduler.results import Match
from workers.arrays import Bytes
from workers.oracles.compare import Comparisons, compare_strips
from workers.quality import reach
from workers.template import Template

#: A comparison round the full circle, or by the paper's oracle, costs about this many upright ones.
DEARER = 4


@dataclass(frozen=True)
class Criteria:
    """What a search fixes once, for every oracle call to judge by."""

    templates: tuple[Template, ...]
    #: Which eye each template shows, numbered.
    eyes: tuple[int, ...]
    #: Records with higher numbers arrived too late for this search.
    newest: int
    threshold: float
    options: SearchOptions

    @classmethod
    def of(
        cls,
        templates: tuple[Template, ...],
        eyes: tuple[int, ...],
        newest: int,
        threshold: float,
        options: SearchOptions,
    ) -> "Criteria":
        """The lists of names are left behind, as criteria travel with every oracle call."""
        return cls(templates, eyes, newest, threshold, replace(options, exclude=(), among=None))

    def compare(self, strips: Sequence[Bytes]) -> Comparisons:
        probes = [template.strip for template in self.templates]
        return compare_strips(probes, strips, self.options.oracle, self.options.any_rotation)

    def reaches(self, score: float, threshold: float) -> bool:
        return self.options.merit(score) >= self.options.merit(threshold)

    def too_poor(self) -> str | None:
        """Why the probe's own eyes cannot be expected to reach the threshold, if that is so."""
        if self.options.oracle:
            return None
        best = fuse(np.diag([reach(template.strip) for template in self.templates]), self.eyes)
        if best >= self.threshold:
            return None
        return (
            f"the capture is too poor for this search: its own eye would score about {best:.0f}, "
            f"and a match needs {self.threshold:.0f}"
        )

    def cost_of(self, candidates: int) -> int:
        """In upright comparisons."""
        dearer = self.options.any_rotation or self.options.oracle
        return candidates * len(self.templates) * (DEARER if dearer else 1)


def judge(store: Reader, criteria: Criteria, records: Sequence[int]) -> dict[int, Match]:
    """Confirm those records that are promising, and whose subject as a whole is a match."""
    strips = store.strips(records, criteria.newest)
    gate = least_useful(criteria.threshold, criteria.eyes)
    columns = criteria.compare(list(strips.values())).scores.T.tolist()
    promising = [
        record
        for record, scores in zip(strips, columns, strict=True)
        if any(criteria.reaches(score, gate) for score in scores)
    ]
    owners = store.owners_of(promising, criteria.newest) if promising else {}
    people = {person.id: person for person in owners.values()}
    matches = {key: _match(store, criteria, person, strips) for key, person in people.items()}
    return {record: match for record, person in owners.items() if (match := matches[person.id])}


def _match(
    store: Reader, criteria: Criteria, person: Person, fetched: Mapping[int, Bytes]
) -> Match | None:
    """The same answer whichever of the subject's templates led here."""
    labels = {c.record: c.eye for c in person.captures if c.record <= criteria.newest}
    strips = {**fetched, **store.strips(labels.keys() - fetched.keys(), criteria.newest)}
    records = [record for record in labels if record in strips]
    found = criteria.compare([strips[record] for record in records])
    merits = found.scores * criteria.options.merit(1)
    image, best = np.unravel_index(merits.argmax(), merits.shape)
    score = criteria.options.merit(fuse(merits, criteria.eyes))
    if not criteria.reaches(score, criteria.threshold):
        return None
    return Match(person.name, labels[records[best]], score, float(found.rotations_deg[image, best]))
