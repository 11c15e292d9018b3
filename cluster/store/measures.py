"""The measurements that a gallery keeps: their names, and what it has learnt of their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cluster.requests import MAX_MEASURES
from scheduler.covariance import Moments, NoiseModel
from workers.arrays import Floats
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

    def replacing(self, old: Sequence[bytes], new: Sequence[bytes]) -> "Measures":
        """The model once one subject's stored measurements change from `old` to `new`."""
        if not self.names:
            return self
        (old_people, old_repeats), (people, repeats) = self._moments(old), self._moments(new)
        model = NoiseModel(
            self.model.population - old_people + people,
            self.model.repeats - old_repeats + repeats,
            self.model.noise,
        )
        return Measures(self.names, model)

    def _moments(self, stored: Sequence[bytes]) -> tuple[Moments, Moments]:
        """A subject counts once in the population. Values copied on each row are no repeats."""
        rows = unpack([row for row in stored if row], len(self.names))
        rows = rows[~np.isnan(rows).all(axis=1)]
        distinct = unpack(list(dict.fromkeys(row.tobytes() for row in rows)), len(self.names))
        return Moments.of(distinct[:1]), Moments.of(distinct[1:] - distinct[:1])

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


def unpack(stored: Sequence[bytes], columns: int) -> Floats:
    """Stored vectors as rows. Those from before a measurement was added lack it."""
    size = columns * _STORED.itemsize
    missing = np.full(columns, np.nan, _STORED).tobytes()
    joined = b"".join(row if len(row) == size else (row + missing)[:size] for row in stored)
    return np.frombuffer(joined, _STORED).reshape(len(stored), columns)
