"""The measurements that a gallery keeps: their names, and what it has learnt of their noise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cluster.requests import MAX_MEASURES
from scheduler.covariance import Moments, NoiseModel
from workers.arrays import Floats, Integers
from workers.errors import InvalidRequest

_STORED = np.dtype("<f8")


def _unknown() -> NoiseModel:
    return NoiseModel(Moments(np.zeros((3, 0, 0))), Moments(np.zeros((3, 0, 0))))


@dataclass(frozen=True)
class Measures:
    names: tuple[str, ...] = ()
    model: NoiseModel = field(default_factory=_unknown)

    def declaring(self, names: Sequence[str], noise: Sequence[float]) -> "Measures":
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
        return Measures(every, model)

    def vector(self, measurements: Mapping[str, float]) -> Floats:
        if unknown := measurements.keys() - self.names:
            raise InvalidRequest(
                f"the gallery does not keep {sorted(unknown)}; it keeps {list(self.names)}"
            )
        return np.array([measurements.get(name, np.nan) for name in self.names], _STORED)

    def replacing(
        self, old: Iterable[Sequence[bytes]], new: Iterable[Sequence[bytes]]
    ) -> "Measures":
        """The model once some subjects' stored measurements change from `old` to `new`."""
        if not self.names:
            return self
        (old_people, old_repeats), (people, repeats) = self._moments(old), self._moments(new)
        model = NoiseModel(
            self.model.population - old_people + people,
            self.model.repeats - old_repeats + repeats,
            self.model.noise,
        )
        return Measures(self.names, model)

    def _moments(self, subjects: Iterable[Sequence[bytes]]) -> tuple[Moments, Moments]:
        """A subject counts once in the population. Values copied on each row are no repeats."""
        stored = [(subject, row) for subject, rows in enumerate(subjects) for row in rows]
        rows = _unpack([row for _, row in stored], len(self.names))
        firsts: dict[int, int] = {}
        distinct: dict[tuple[int, bytes], tuple[int, int]] = {}
        for at in np.flatnonzero(~np.isnan(rows).all(axis=1)).tolist():
            subject = stored[at][0]
            distinct.setdefault((subject, rows[at].tobytes()), (at, firsts.setdefault(subject, at)))
        later, first = np.array(list(distinct.values()), int).reshape(-1, 2).T
        repeats = (rows[later] - rows[first])[later != first]
        return Moments.of(rows[list(firsts.values())]), Moments.of(repeats)

    def to_json(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "noise": self.model.noise,
            "population": self.model.population.sums.ravel().tolist(),
            "repeats": self.model.repeats.sums.ravel().tolist(),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Measures":
        shape = (3, len(saved["names"]), len(saved["names"]))
        sums = (Moments(np.reshape(saved[part], shape)) for part in ("population", "repeats"))
        return cls(tuple(saved["names"]), NoiseModel(next(sums), next(sums), tuple(saved["noise"])))


def spread(joined: bytes, counts: Integers, columns: int = 0) -> Floats:
    """Vectors stored end to end, as rows. Those from before a measurement was added lack it."""
    rows = np.full((len(counts), max(columns, counts.max(initial=0))), np.nan)
    rows[np.arange(rows.shape[1]) < counts[:, None]] = np.frombuffer(joined, _STORED)
    return rows


def _unpack(stored: Sequence[bytes], columns: int) -> Floats:
    counts = np.array([len(row) // _STORED.itemsize for row in stored], int)
    return spread(b"".join(stored), counts, columns)
