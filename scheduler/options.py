"""What a user can ask of a search, and the threshold and short list that follow from it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from workers.errors import InvalidRequest
from workers.oracles.choices import SMOOTH_FIELD, SentAsSettings
from workers.oracles.protocol import Oracle, check_rotation

Covariance = Literal["auto", "variances", "population", "within"]
COVARIANCES: tuple[Covariance, ...] = get_args(Covariance)
DEFAULT_FPIR = 1e-4
DEFAULT_FMR = 1e-6
DEFAULT_FALSE_PAIRS = 0.01
#: The short list holds one candidate for this many comparisons. `python -m benchmarks.sketch` gives
#: the mates that are lost for that.
SHORTLIST_SHARE = 100_000
#: Beyond this many comparisons it grows as their square root, since the threshold has risen, and
#: the mates that can still reach it stand out further.
LARGE_SEARCH = 10_000_000
#: Its least length. A small gallery's low threshold lets in fainter mates, so its list is longer.
SHORTLIST_FLOOR, SMALL_GALLERY_FLOOR = 10, 48
#: Refinement pays in a gallery this many times as large as its short list. In a smaller one, the
#: oracle costs more than the whole scan.
REFINED_FROM = 1000


@dataclass(frozen=True)
class SearchOptions:
    #: Return every confirmed subject, and not only the first.
    all: bool = False
    #: The share of strangers that may be matched to someone. None leaves it to the policy.
    fpir: float | None = None
    shortlist: int | Literal["all"] | None = None
    exclude: tuple[str, ...] = ()
    #: Compare with all templates of these subjects, and with no one else.
    among: tuple[str, ...] | None = None
    any_rotation: bool = False
    covariance: Covariance = "auto"
    oracle: Annotated[Oracle, SentAsSettings()] = SMOOTH_FIELD
    #: A score or classifier value in place of the threshold that `fpir` sets.
    threshold: float | None = None
    #: Try the probe only as it comes, and never upside down or mirrored.
    upright: bool = False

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
        if not self.oracle.calibrated and self.threshold is None:
            raise InvalidRequest(f"{self.oracle.name} is not calibrated: give it a threshold")
        check_rotation(self.oracle, self.any_rotation)

    def threshold_for(self, comparisons: int) -> float:
        """The score to reach when a stranger has this many chances of a false match."""
        if self.threshold is not None:
            return self.threshold
        return threshold_at(comparisons, self.fpir or DEFAULT_FPIR)

    def shortlist_for(self, templates: int, views: int = 1) -> int:
        """Each view of the probe gives every template another chance to look like it."""
        if self.shortlist == "all":
            return templates
        small = templates < REFINED_FROM * SMALL_GALLERY_FLOOR
        floor = SMALL_GALLERY_FLOOR if small else SHORTLIST_FLOOR
        return self.shortlist or max(floor, share_of(templates * views))

    def merit(self, score: float) -> float:
        """A score with the sign that makes higher better."""
        return self.oracle.sign * score


def charge(tries: float) -> float:
    """How much higher chance alone scores, given this many tries in place of one."""
    return 10 * math.log10(max(tries, 1))


def threshold_at(tries: float, false_matches: float) -> float:
    """The score that chance reaches so often in so many tries."""
    return charge(tries) - 10 * math.log10(false_matches)


def share_of(comparisons: int) -> int:
    """How many candidates the sketch passes on to the oracle, before any floor."""
    return min(comparisons, math.isqrt(comparisons * LARGE_SEARCH)) // SHORTLIST_SHARE
