"""The figures that `evaluate` gives."""

import math
import tempfile
from dataclasses import dataclass, replace

import numpy as np

from irisgrid.gallery.gallery import Gallery
from irisgrid.gallery.results import Identification
from irisgrid.inputs.samples import Probe, Sample
from irisgrid.progress import Progress, silently
from irisgrid.research.evaluation.advice import Recommendation, recommend, tally_strangers
from irisgrid.research.evaluation.defaults import DEFAULT_GALLERY_SIZE
from irisgrid.research.evaluation.labels import Suspect, suspect_labels
from irisgrid.research.evaluation.other_matcher import OtherMatcher
from irisgrid.research.evaluation.pairs import Pairs
from irisgrid.research.evaluation.rates import Rates, Searches, Tradeoff, in_percent, verification
from scheduler.options import DEFAULT_FPIR, SearchOptions
from scheduler.strangers import TOO_HIGH, StrangerTally
from workers.errors import InvalidRequest
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.protocol import Oracle
from workers.template.template import Template

FPIRS = ("1e-1", "1e-2", "1e-3")
SCORES = (30, 40, 50, 60, 80, 100)


@dataclass(frozen=True)
class Settings:
    """What a user can ask of an evaluation."""

    oracle: Oracle = SMOOTH_FIELD
    #: The templates in the gallery for which the miss rate is wanted, and its share of strangers
    #: that may be matched.
    gallery_size: int = DEFAULT_GALLERY_SIZE
    fpir: float = DEFAULT_FPIR
    #: For the real searches. Without it, the paper's oracle makes none.
    threshold: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.gallery_size < math.inf:
            raise InvalidRequest("the gallery size must be a number of templates, 1 or more")
        # A search would refuse these too, but only after every pair had been compared.
        SearchOptions(fpir=self.fpir, threshold=self.threshold)

    @property
    def gallery_threshold(self) -> float | None:
        """The score that a search of that gallery needs. The paper's oracle has no such scale."""
        if not self.oracle.calibrated:
            return None
        return SearchOptions(fpir=self.fpir).threshold_for(self.gallery_size)

    def miss_rate(self, tradeoff: Tradeoff) -> float | None:
        """The share of mated pairs that fall short of what that gallery needs."""
        if (threshold := self.gallery_threshold) is None:
            return tradeoff.misses_at(self.fpir / self.gallery_size)
        return float(tradeoff.misses(threshold))


DEFAULT_SETTINGS = Settings()


@dataclass(frozen=True)
class Summary:
    """Rates are shares, and None where there are too few pairs or searches to measure them."""

    images: int
    eyes: int
    #: The reason for each image that could not be used.
    rejected: dict[str, str]
    mated_pairs: int
    unrelated_pairs: int
    eer: float
    fnmr_at_fmr: dict[str, float | None]
    #: These two are empty for the paper's oracle, whose values are not scores.
    fnmr_at_score: dict[int, float]
    fmr_at_score: dict[int, float]
    rank_1: float
    fnir_at_fpir: dict[str, float | None]
    #: Of real searches: the share that name the right and a wrong subject. None if none was made.
    identified: float | None
    misidentified: float | None
    oracle_calls_per_search: float | None
    #: Empty for the paper's oracle, as labels are judged by scores.
    suspected_label_errors: list[Suspect]
    settings: Settings
    #: What a search of `settings.gallery_size` templates needs, and the mated pairs under it.
    gallery_threshold: float | None
    gallery_miss_rate: float | None
    #: How many pairs of unrelated eyes reach each score, and whether that is more than it claims.
    strangers: tuple[StrangerTally, ...]
    strangers_too_high: bool
    #: None for the paper's oracle, which no registry uses.
    recommendation: Recommendation | None
    other_matcher: OtherMatcher | None

    def rows(self) -> list[tuple[str, str]]:
        """The figures in words."""
        settings, calls = self.settings, self.oracle_calls_per_search
        gallery = f"Missed among {settings.gallery_size:,.0f} templates, at FPIR {settings.fpir:g}"
        rates = {
            **{f"FNMR at score {s}": rate for s, rate in self.fnmr_at_score.items() if s >= 60},
            gallery: self.gallery_miss_rate,
            "Rank-1": self.rank_1,
            **{f"FNIR at FPIR {fpir}": rate for fpir, rate in self.fnir_at_fpir.items()},
        }
        if self.identified is not None:
            rates[f"Identified at {self._search_settings}"] = self.identified
            rates["Misidentified"] = self.misidentified
        rows = [
            ("Images", f"{self.images:,} of {self.eyes:,} eyes"),
            ("Rejected", f"{len(self.rejected):,}"),
            ("Pairs", f"{self.mated_pairs:,} mated, {self.unrelated_pairs:,} unrelated"),
            *Rates(self.eer, self.fnmr_at_fmr).rows(),
            *((name, in_percent(rate)) for name, rate in rates.items()),
            *(
                (f"FMR at score {s}", self._false_matches(r))
                for s, r in self.fmr_at_score.items()
                if s < 60
            ),
        ]
        if calls is not None:
            rows.append(("Oracle calls per search", f"{calls:.2f}"))
        for part in (self.other_matcher, self.recommendation):
            rows += part.rows() if part else ()
        if paper := settings.oracle.settings:
            return [("Oracle", f"the paper's: {paper.in_words()}"), *rows]
        if worst := [tally for tally in self.strangers if tally.is_too_high]:
            rows.append(("Warning", f"{TOO_HIGH}. Of pairs of unrelated eyes, {worst[-1]}"))
        return [*rows, ("Suspected label errors", f"{len(self.suspected_label_errors):,}")]

    @property
    def _search_settings(self) -> str:
        threshold = self.settings.threshold
        return "default settings" if threshold is None else f"threshold {threshold:g}"

    def _false_matches(self, rate: float) -> str:
        """With its count, since a rate of nothing among a few pairs is not a rate of zero."""
        count, pairs = round(rate * self.unrelated_pairs), f"{self.unrelated_pairs:,} pairs"
        return f"{rate:.1e} ({count:,} of {pairs})" if count else f"none of {pairs}"


def summarize(
    pairs: Pairs,
    progress: Progress = silently,
    settings: Settings = DEFAULT_SETTINGS,
    other_matcher: OtherMatcher | None = None,
) -> Summary:
    tradeoff, searches = verification(pairs), Searches.of(pairs)
    identified = misidentified = calls = None
    if settings.oracle.calibrated or settings.threshold is not None:
        results = _search(pairs, searches, settings, progress)
        identified, misidentified = _right_and_wrong(pairs, searches, results)
        calls = sum(result.oracle_calls for result in results) / len(results)
    scores = SCORES if settings.oracle.calibrated else ()
    strangers = tally_strangers(pairs) if scores else ()
    gallery = settings.gallery_size, settings.fpir
    return Summary(
        images=len(pairs.samples),
        eyes=len(searches.enrolled),
        rejected={
            pairs.samples[n].name: str(pairs.templates[n])
            for n in np.flatnonzero(~pairs.usable).tolist()
        },
        mated_pairs=len(tradeoff.genuine),
        unrelated_pairs=len(tradeoff.impostor),
        **vars(Rates.of(tradeoff)),
        fnmr_at_score={score: float(tradeoff.misses(score)) for score in scores},
        fmr_at_score={score: float(tradeoff.false_accepts(score)) for score in scores},
        rank_1=float(np.mean(searches.ranks == 1)),
        fnir_at_fpir={fpir: searches.open_set.misses_at(float(fpir)) for fpir in FPIRS},
        identified=identified,
        misidentified=misidentified,
        oracle_calls_per_search=calls,
        suspected_label_errors=suspect_labels(pairs) if settings.oracle.calibrated else [],
        settings=settings,
        gallery_threshold=settings.gallery_threshold,
        gallery_miss_rate=settings.miss_rate(tradeoff),
        strangers=strangers,
        strangers_too_high=any(tally.is_too_high for tally in strangers),
        recommendation=recommend(pairs, strangers, *gallery) if scores else None,
        other_matcher=other_matcher,
    )


def _right_and_wrong(
    pairs: Pairs, searches: Searches, results: list[Identification]
) -> tuple[float, float]:
    """The shares of the searches that name the probe's own subject, and another."""
    named = [
        result.candidates[0].subject == pairs.samples[n].subject
        for result, n in zip(results, searches.probes, strict=True)
        if result.candidates
    ]
    return named.count(True) / len(results), named.count(False) / len(results)


def _search(
    pairs: Pairs, searches: Searches, settings: Settings, progress: Progress
) -> list[Identification]:
    """Enrol into a temporary gallery, and search it as `identify` would."""

    def extracted(n: int) -> Sample:
        sample, template = pairs.samples[n], pairs.templates[n]
        if isinstance(template, Template):
            return replace(sample, image=template)
        return replace(sample, problem=str(template))

    with tempfile.TemporaryDirectory(prefix="irisgrid-") as folder, Gallery(folder) as gallery:
        list(gallery.enroll_many(map(extracted, searches.enrolled)))
        probes = (Probe("", (extracted(n),)) for n in searches.probes)
        results = gallery.identify_many(
            probes, oracle=settings.oracle, threshold=settings.threshold
        )
        return list(progress(results, len(searches.probes), "Searching"))
