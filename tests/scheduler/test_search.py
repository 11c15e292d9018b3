import numpy as np
import pytest

from scheduler.found import Match
from scheduler.options import SearchOptions
from scheduler.protocols import END, Candidate, Page
from scheduler.search import search
from scheduler.shortlist import Pacing, ShortListRules
from workers.errors import InvalidRequest


class ListStreams:
    """Shards that hold given t values: row 0 with measurements, row 1 by texture alone."""

    def __init__(self, t, subjects, count):
        self.t, self.subjects, self.count = t, subjects, count

    def pages(self, wanted):
        pages = []
        for probe, shard, at, size, measured in wanted:
            values = np.roll(self.t[not measured], probe).tolist()
            every = sorted(Candidate(t, 0, n, self.subjects[n]) for n, t in enumerate(values))
            rest = [c for c in every if c.subject % self.count == shard and c[:3] > at]
            pages.append(Page(rest[:size], rest[size - 1][:3] if len(rest) > size else END, 0))
        return pages


def run(t, subjects, mates, shards=1, shortlist=5, find_all=False, measured=True, probes=1, **pace):
    """The first probe's matches, and whom the oracle was asked about for it."""
    asked = []

    def oracle(questions):
        asked.extend(c.record for c in questions.get(0, ()))
        return {
            probe: {c.record: Match(str(c.subject), None, 99, 0) for c in some if c.record in mates}
            for probe, some in questions.items()
        }

    rules = ShortListRules(shortlist, find_all, measured, Pacing(**pace))
    found = search([rules] * probes, ListStreams(t, subjects, shards), oracle)[0]
    assert found.oracle_calls == len(asked) == len(set(asked))
    return [int(match.subject) for match in found.matches], asked


IN_ORDER = [list(range(40))] * 2


def test_the_first_confirmed_candidate_ends_the_search():
    assert run(IN_ORDER, range(40), {2, 3}, growth=1) == ([2], [0, 1, 2])
    assert run(IN_ORDER, range(40), {2, 3}, first_batch=5) == ([2], [0, 1, 2, 3, 4])


def test_no_match_means_the_whole_short_list_was_compared():
    assert run(IN_ORDER, range(40), {5}) == ([], [0, 1, 2, 3, 4])


def test_the_short_list_grows_after_each_match():
    matches, asked = run(IN_ORDER, range(40), {4, 9, 15}, find_all=True, measured=False)
    assert (matches, asked) == ([4, 9], list(range(15)))


def test_a_subject_with_many_templates_does_not_use_up_the_short_list():
    subjects = [0] * 30 + list(range(1, 11))
    assert run(IN_ORDER, subjects, set(range(30)) | {33}, find_all=True)[0] == [0, 4]


@pytest.mark.parametrize("seed", range(40))
def test_answers_depend_on_no_shards_pace_or_company_and_measurements_lose_none(seed):
    random = np.random.default_rng(seed)
    t, subjects = random.integers(0, 30, (2, 80)).tolist(), random.integers(0, 50, 80).tolist()
    mates = set(random.choice(80, 7).tolist())
    for find_all in (False, True):
        plain = run(t, subjects, mates, find_all=find_all, growth=1)[0]
        shards, first_batch, growth, page = random.integers(1, 9, 4).tolist()
        pace = {"first_batch": first_batch, "growth": growth, "largest_page": page}
        assert run(t, subjects, mates, shards, find_all=find_all, probes=3, **pace)[0] == plain
        unmeasured = run(t, subjects, mates, find_all=find_all, measured=False)[0]
        assert set(unmeasured) <= set(plain) if find_all else len(unmeasured) <= len(plain)


def test_a_strangers_whole_list_goes_to_the_oracle_at_once():
    batches = []
    rules = ShortListRules(30, pace=Pacing(growth=2, hopeful=-1))
    search([rules], ListStreams(IN_ORDER, range(40), 3), lambda asked: batches.append(asked) or {})
    assert [len(batch[0]) for batch in batches] == [30]


def test_the_short_list_grows_with_the_gallery_and_the_views():
    sizes = (1000, 10**5, 10**6, 10**7, 10**9)
    assert [SearchOptions().shortlist_for(size) for size in sizes] == [48, 10, 10, 100, 1000]
    assert SearchOptions().shortlist_for(10**6, views=4) == 40


def test_thresholds_count_every_comparison():
    assert round(SearchOptions().threshold_for(395)) == 66
    assert SearchOptions().threshold_for(10**6) == pytest.approx(100)


@pytest.mark.parametrize(
    "wrong", [{"fpir": 0}, {"fpir": np.nan}, {"shortlist": 0}, {"threshold": np.inf}]
)
def test_options_out_of_range_are_refused(wrong):
    with pytest.raises(InvalidRequest):
        SearchOptions(**wrong)
