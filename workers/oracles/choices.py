"""The two oracles that a user can choose between.

A command's `--help` imports this, so NumPy and the kernels are imported when strips first arrive.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from workers.oracles.protocol import Comparisons, Oracle, check_rotation
from workers.oracles.settings import PaperSettings

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler
    from pydantic_core import CoreSchema

    from workers.arrays import Bytes
    from workers.oracles.features import Featured

#: A comparison round the full circle, or by the paper's oracle, costs about this many upright ones.
DEARER = 4


@dataclass(frozen=True)
class SmoothFieldOracle:
    """Motion estimation whose field must be smooth round the iris."""

    name: ClassVar[str] = "the smooth field"
    calibrated: ClassVar[bool] = True
    turns: ClassVar[bool] = True
    combines_eyes: ClassVar[bool] = True
    symmetric: ClassVar[bool] = True

    @property
    def sign(self) -> int:
        return 1

    @property
    def value_name(self) -> str:
        return "score"

    @property
    def settings(self) -> None:
        return None

    def cost(self, any_rotation: bool) -> int:
        return DEARER if any_rotation else 1

    def prepare(self, strips: Sequence[Bytes]) -> Featured:
        from workers.oracles.features import Featured

        return Featured.of(strips)

    def compare(self, probes: Featured, strips: Featured, any_rotation: bool) -> Comparisons:
        from workers.oracles.looks import compare_featured

        return compare_featured(probes, strips, any_rotation)


@dataclass(frozen=True)
class PaperOracle(PaperSettings):
    """Monro and Rakshit's matcher. The defaults are their best setting."""

    name: ClassVar[str] = "the paper's oracle"
    calibrated: ClassVar[bool] = False
    turns: ClassVar[bool] = False
    combines_eyes: ClassVar[bool] = False
    symmetric: ClassVar[bool] = False

    @property
    def sign(self) -> int:
        return 1 if self.classifier.startswith("kurtosis") else -1

    @property
    def value_name(self) -> str:
        return self.classifier

    @property
    def settings(self) -> PaperSettings:
        return self

    def cost(self, any_rotation: bool) -> int:
        return DEARER

    def prepare(self, strips: Sequence[Bytes]) -> Sequence[Bytes]:
        return strips

    def compare(
        self, probes: Sequence[Bytes], strips: Sequence[Bytes], any_rotation: bool
    ) -> Comparisons:
        import numpy as np

        from workers.oracles import paper

        check_rotation(self, any_rotation)
        shares = np.array([paper.histograms(probe, list(strips), self) for probe in probes])
        return Comparisons(paper.classify(shares, self.classifier), paper.rotation_deg(shares))


SMOOTH_FIELD = SmoothFieldOracle()


def or_default(oracle: Oracle | None) -> Oracle:
    """Users and messages say None for the smooth field."""
    return oracle or SMOOTH_FIELD


def as_plain_data(oracle: Oracle) -> dict[str, Any] | None:
    return asdict(oracle.settings) if oracle.settings else None


class SentAsSettings:
    """Annotates an `Oracle` field, so that pydantic writes its settings and reads it from them."""

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(
            or_default,
            handler.generate_schema(PaperOracle | None),
            serialization=core_schema.plain_serializer_function_ser_schema(as_plain_data),
        )
