"""What a user can ask of a search, and the threshold and short list that follow from it."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from workers.errors import InvalidRequest
from workers.oracles.settings import PaperOracle, check_rotation

Covariance = Literal["auto", "variances", "population", "within"]
COVARIANCES: tuple[Covariance, ...] = get_args(Covariance)
DEFAULT_FPIR = 1e-4
DEFAULT_FMR = 1e-6
DEFAULT_FALSE_PAIRS = 0.01
#: The short list holds one template in this many, and at least SHORTLIST_FLOOR.
SHORTLIST_SHARE = 20_000
SHORTLIST_FLOOR = 48


@dataclass(frozen=True)
class SearchOptions:
    #: Return every confirmed subject, and not only the first.
    all: bool = False
    #: The share of strangers that may be matched to someone. None leaves it to `threshold_for`.
    fpir: float | None = None
    shortlist: int | Literal["all"] | None = None
    exclude: tuple[str, ...] = ()
    #: Compare with all templates of these subjects, and with no one else.
    among: tuple[str, ...] | None = None
    any_rotation: bool = False
    covariance: Covariance = "auto"
    #: The paper's oracle in place of the smooth field.
    oracle: PaperOracle | None = None
    #: A score or classifier value in place of the threshold that `fpir` sets.
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.fpir is not None and not 0 < self.fpir < 1:
            raise InvalidRequest("the FPIR must lie between 0 and 1, such as 1e-4")
        counted = isinstance(self.shortlist, int) and self.shortlist > 0
        if not counted and self.shortlist not in (None, "all"):
            raise InvalidRequest("the short list must be a whole number above 0, or 'all'")
        if self.covariance not in COVARIANCES:
            raise InvalidRequest(f"the covariance must be one of {', '.join(COVARIANCES)}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InvalidRequest("the threshold must be a finite number")
        if self.oracle and self.threshold is None:
            raise InvalidRequest("the paper's oracle is not calibrated: give it a threshold")
        check_rotation(self.oracle, self.any_rotation)

    def threshold_for(self, comparisons: int, with_one_subject: int = 0) -> float:
        """The score to reach when a stranger has this many chances of a false match.

        To name subjects is to claim an identity. Given the most comparisons with any one of them,
        the default is never looser than that of a one-to-one verification.
        """
        if self.threshold is not None:
            return self.threshold
        searching = _score_for(comparisons, self.fpir or DEFAULT_FPIR)
        if self.fpir or not with_one_subject:
            return searching
        return max(searching, _score_for(with_one_subject, DEFAULT_FMR))

    def shortlist_for(self, templates: int) -> int:
        if self.shortlist == "all":
            return templates
        return self.shortlist or max(SHORTLIST_FLOOR, templates // SHORTLIST_SHARE)

    def merit(self, score: float) -> float:
        """A score with the sign that makes higher better."""
        return self.oracle.sign * score if self.oracle else score


def _score_for(comparisons: int, false_match_rate: float) -> float:
    return 10 * (math.log10(max(comparisons, 1)) - math.log10(false_match_rate))
