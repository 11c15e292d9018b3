"""The figures that `evaluate` gives."""

import tempfile
from dataclasses import dataclass, replace

import numpy as np

from irisgrid.evaluation.labels import Suspect, suspect_labels
from irisgrid.evaluation.pairs import Pairs
from irisgrid.evaluation.rates import Searches, verification
from irisgrid.gallery import Gallery
from irisgrid.inputs.samples import Probe, Sample
from irisgrid.progress import Progress, silently
from irisgrid.results import Identification
from workers.errors import InvalidRequest
from workers.template import Template

FMRS = ("1e-2", "1e-3", "1e-4", "1e-5", "1e-6")
FPIRS = ("1e-1", "1e-2", "1e-3")
SCORES = (30, 40, 50, 60, 80, 100)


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
    fnmr_at_score: dict[int, float]
    fmr_at_score: dict[int, float]
    rank_1: float
    fnir_at_fpir: dict[str, float | None]
    #: Of real searches at default settings: the share that name the right and a wrong subject.
    identified: float
    misidentified: float
    oracle_calls_per_search: float
    suspected_label_errors: list[Suspect]

    def rows(self) -> list[tuple[str, str]]:
        """The figures in words."""
        rates = {
            "EER": self.eer,
            **{f"FNMR at FMR {fmr}": rate for fmr, rate in self.fnmr_at_fmr.items()},
            **{f"FNMR at score {s}": rate for s, rate in self.fnmr_at_score.items() if s >= 60},
            "Rank-1": self.rank_1,
            **{f"FNIR at FPIR {fpir}": rate for fpir, rate in self.fnir_at_fpir.items()},
            "Identified at default settings": self.identified,
            "Misidentified": self.misidentified,
        }
        return [
            ("Images", f"{self.images:,} of {self.eyes:,} eyes"),
            ("Rejected", f"{len(self.rejected):,}"),
            ("Pairs", f"{self.mated_pairs:,} mated, {self.unrelated_pairs:,} unrelated"),
            *((name, "too few to tell" if r is None else f"{r:.3%}") for name, r in rates.items()),
            *(
                (f"FMR at score {s}", self._false_matches(r))
                for s, r in self.fmr_at_score.items()
                if s < 60
            ),
            ("Oracle calls per search", f"{self.oracle_calls_per_search:.2f}"),
            ("Suspected label errors", f"{len(self.suspected_label_errors):,}"),
        ]

    def _false_matches(self, rate: float) -> str:
        """With its count, since a rate of nothing among a few pairs is not a rate of zero."""
        count, pairs = round(rate * self.unrelated_pairs), f"{self.unrelated_pairs:,} pairs"
        return f"{rate:.1e} ({count:,} of {pairs})" if count else f"none of {pairs}"


def summarize(pairs: Pairs, progress: Progress = silently) -> Summary:
    if not pairs.mated.any() or not pairs.unrelated.any():
        raise InvalidRequest("evaluation needs usable images of two eyes, and two images of one")
    tradeoff, searches = verification(pairs), Searches.of(pairs)
    results = _search(pairs, searches, progress)
    named = [result.candidates[0].subject if result.candidates else None for result in results]
    right = sum(
        name == pairs.samples[n].subject for name, n in zip(named, searches.probes, strict=True)
    )
    return Summary(
        images=len(pairs.samples),
        eyes=len(searches.enrolled),
        rejected={
            pairs.samples[n].name: str(pairs.templates[n])
            for n in np.flatnonzero(~pairs.usable).tolist()
        },
        mated_pairs=len(tradeoff.genuine),
        unrelated_pairs=len(tradeoff.impostor),
        eer=tradeoff.equal_error_rate(),
        fnmr_at_fmr={fmr: tradeoff.misses_at(float(fmr)) for fmr in FMRS},
        fnmr_at_score={score: float(tradeoff.misses(score)) for score in SCORES},
        fmr_at_score={score: float(tradeoff.false_accepts(score)) for score in SCORES},
        rank_1=float(np.mean(searches.ranks == 1)),
        fnir_at_fpir={fpir: searches.open_set.misses_at(float(fpir)) for fpir in FPIRS},
        identified=right / len(results),
        misidentified=(len(results) - named.count(None) - right) / len(results),
        oracle_calls_per_search=sum(result.oracle_calls for result in results) / len(results),
        suspected_label_errors=suspect_labels(pairs),
    )


def _search(pairs: Pairs, searches: Searches, progress: Progress) -> list[Identification]:
    """Enrol into a temporary gallery, and search it as `identify` would."""

    def extracted(n: int) -> Sample:
        sample, template = pairs.samples[n], pairs.templates[n]
        if isinstance(template, Template):
            return replace(sample, image=template)
        return replace(sample, problem=str(template))

    with tempfile.TemporaryDirectory(prefix="irisgrid-") as folder, Gallery(folder) as gallery:
        list(gallery.enroll_many(map(extracted, searches.enrolled)))
        results = gallery.identify_many(Probe("", (extracted(n),)) for n in searches.probes)
        return list(progress(results, len(searches.probes), "Searching"))
