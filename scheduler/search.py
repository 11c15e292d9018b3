"""The search loop of Naccache and Riha: ask the oracle about candidates in increasing t_i."""

from collections import defaultdict
from collections.abc import Sequence

from scheduler.found import Found
from scheduler.protocols import AskOracle, CandidateStreams, Page
from scheduler.shortlist import ShortList, ShortListRules


def search(
    probes: Sequence[ShortListRules], streams: CandidateStreams, ask_oracle: AskOracle
) -> list[Found]:
    """Search for some probes together, which share each call to the shards and the oracle."""
    lists = [ShortList(probe, rules, streams.count) for probe, rules in enumerate(probes)]
    while going := [one for one in lists if not one.done]:
        # 1. Work out t_i for the gallery's eyes.
        _rank(going, streams)
        # 2. Take those of lowest t_i that have not been tried.
        questions = {one.probe: some for one in going if (some := one.next_candidates())}
        # 3. Ask the oracle, and stop at a match or at the end of the short list.
        verdicts = ask_oracle(questions) if questions else {}
        for one in going:
            one.settle(verdicts.get(one.probe, {}))
    return [one.found for one in lists]


def _rank(lists: Sequence[ShortList], streams: CandidateStreams) -> None:
    """The shards rank a page at a time, for each list whose next candidate is not yet certain."""
    wanted = [page for one in lists for page in one.pages_wanted()]
    pages: defaultdict[int, dict[int, Page]] = defaultdict(dict)
    for asked, page in zip(wanted, streams.pages(wanted) if wanted else (), strict=True):
        pages[asked.probe][asked.shard] = page
    for one in lists:
        if one.probe in pages:
            one.add(pages[one.probe])
