"""The oracle's side of a search: fetch candidates' strips, compare, and score their subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster.store import reads
from cluster.store.database import Database
from scheduler.fusion import fuse, least_useful
from scheduler.options import SearchOptions
from scheduler.results import Match
from workers.arrays import Bytes
from workers.oracles.compare import Comparisons, compare_strips
from workers.template import Template


@dataclass(frozen=True)
class Trial:
    """What a search fixes once, for every oracle call to judge by."""

    templates: tuple[Template, ...]
    #: Which eye each template shows, numbered.
    eyes: tuple[int, ...]
    newest: int
    threshold: float
    options: SearchOptions

    def compare(self, strips: Sequence[Bytes]) -> Comparisons:
        probes = [template.strip for template in self.templates]
        return compare_strips(probes, strips, self.options.oracle, self.options.any_rotation)

    def reaches(self, score: float, threshold: float) -> bool:
        return self.options.merit(score) >= self.options.merit(threshold)


def judge(database: Database, trial: Trial, records: Sequence[int]) -> dict[int, Match]:
    """Confirm those records that are promising, and whose subject as a whole is a match."""
    strips = reads.strips_of(database, records)
    gate = least_useful(trial.threshold, trial.eyes)
    columns = trial.compare(list(strips.values())).scores.T.tolist()
    promising = [
        record
        for record, scores in zip(strips, columns, strict=True)
        if any(trial.reaches(score, gate) for score in scores)
    ]
    names = reads.subjects_of(database, promising)
    subjects = {name: _match(database, trial, name) for name in set(names.values())}
    return {record: match for record, name in names.items() if (match := subjects[name])}


def _match(database: Database, trial: Trial, subject: str) -> Match | None:
    """The same answer whichever of the subject's templates led here."""
    if not (enrolled := reads.of_subject(database, subject, trial.newest)):
        return None
    found = trial.compare([record.strip for record in enrolled])
    merits = found.scores * trial.options.merit(1)
    image, best = np.unravel_index(merits.argmax(), merits.shape)
    score = trial.options.merit(fuse(merits, trial.eyes))
    if not trial.reaches(score, trial.threshold):
        return None
    return Match(subject, enrolled[best].eye, score, float(found.rotations_deg[image, best]))
