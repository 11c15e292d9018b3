"""The measurements that a gallery keeps: their names, and what it has learnt of their noise."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cluster.model.capture import MAX_MEASURES, StoredCapture
from scheduler.covariance import Moments, NoiseModel
from workers.arrays import Floats
from workers.errors import InvalidRequest

#: For each of some people, their captures in order.
CapturesByPerson = Iterable[Sequence[StoredCapture]]


def _unknown() -> NoiseModel:
    return NoiseModel(Moments.of(np.empty((0, 0))), Moments.of(np.empty((0, 0))))


@dataclass(frozen=True)
class GalleryMeasures:
    names: tuple[str, ...] = ()
    model: NoiseModel = field(default_factory=_unknown)

    def declaring(self, names: Sequence[str], noise: Sequence[float]) -> "GalleryMeasures":
        """Add the names that are new. `noise` goes with `names` or, without them, the gallery's."""
        every = tuple(dict.fromkeys([*self.names, *names]))
        if len(every) > MAX_MEASURES:
            raise InvalidRequest(f"a gallery keeps at most {MAX_MEASURES} measurements")
        deviations = dict(zip(self.names, self.model.noise, strict=False))
        deviations.update(zip(names or every, noise, strict=False))
        if (noise and len(noise) != len(names or every)) or 0 < len(deviations) < len(every):
            raise InvalidRequest(f"give one noise deviation for each measurement: {list(every)}")
        model = NoiseModel(
            self.model.population.widened(len(every)),
            self.model.repeats.widened(len(every)),
            tuple(deviations[name] for name in every if deviations),
        )
        return GalleryMeasures(every, model)

    def afresh(self, without: str | None = None) -> "GalleryMeasures":
        """The same names and given noise, but for one, with nothing learnt yet."""
        kept = [n for n, name in enumerate(self.names) if name != without]
        noise = [self.model.noise[n] for n in kept if self.model.noise]
        return GalleryMeasures().declaring([self.names[n] for n in kept], noise)

    def require(self, names: Iterable[str]) -> None:
        if unknown := set(names) - set(self.names):
            raise InvalidRequest(
                f"the gallery does not keep {sorted(unknown)}; it keeps {list(self.names)}"
            )

    def vector(self, measurements: Mapping[str, float]) -> Floats:
        self.require(measurements)
        return np.array([measurements.get(name, np.nan) for name in self.names], float)

    def of(self, capture: StoredCapture) -> dict[str, float]:
        """Those that a capture has, by name."""
        pairs = zip(self.names, capture.measurements, strict=False)
        return {name: value for name, value in pairs if not np.isnan(value)}

    def replacing(self, old: CapturesByPerson, new: CapturesByPerson) -> "GalleryMeasures":
        """The model once some people's captures change from `old` to `new`."""
        if not self.names:
            return self
        (old_people, old_repeats), (people, repeats) = self._moments(old), self._moments(new)
        model = NoiseModel(
            self.model.population - old_people + people,
            self.model.repeats - old_repeats + repeats,
            self.model.noise,
        )
        return GalleryMeasures(self.names, model)

    def _moments(self, people: CapturesByPerson) -> tuple[Moments, Moments]:
        """A person counts once in the population. Values copied on each row are no repeats."""
        captures = [capture for own in people for capture in own]
        rows = np.full((len(captures), len(self.names)), np.nan)
        for row, capture in zip(rows, captures, strict=True):
            row[: len(capture.measurements)] = capture.measurements
        firsts: dict[int, int] = {}
        distinct: dict[tuple[int, bytes], tuple[int, int]] = {}
        for at in np.flatnonzero(~np.isnan(rows).all(axis=1)).tolist():
            person = captures[at].person
            distinct.setdefault((person, rows[at].tobytes()), (at, firsts.setdefault(person, at)))
        later, first = np.array(list(distinct.values()), int).reshape(-1, 2).T
        repeats = (rows[later] - rows[first])[later != first]
        return Moments.of(rows[list(firsts.values())]), Moments.of(repeats)

    def to_json(self) -> str:
        sums = [part.sums.ravel().tolist() for part in (self.model.population, self.model.repeats)]
        return json.dumps([self.names, self.model.noise, *sums])

    @staticmethod
    @lru_cache(maxsize=4)
    def from_json(text: str) -> "GalleryMeasures":
        names, noise, *sums = json.loads(text)
        population, repeats = np.array(sums, object).reshape(2, 3, len(names), len(names))
        return GalleryMeasures(
            tuple(names), NoiseModel(Moments(population), Moments(repeats), (*noise,))
        )
