"""A person has two eyes, and each capture belongs to one of them.

Captures that match each other are one eye's. Such a group joins an eye that it matches, or becomes
an eye that the person still lacks. Where groups compete for an eye, the largest has it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

from cluster.model.capture import TRUSTED, NewCapture, Standing, StoredCapture
from scheduler.likeness import CHANCE, Likeness
from scheduler.options import charge
from scheduler.rule import GOOD, Captured
from scheduler.takes import OtherTake, measured_reach
from workers.label import Eye, are_opposite

#: Two captures of this reach that score as by chance are taken for a person's two eyes. In the
#: development halves of the real sets, 5 of 23,000 pairs of one eye would be.
FAIR = 200
#: A capture is compared with this many of the best of each group, and of this many groups.
REFERENCES, GROUPS = 8, 10

Rated = TypeVar("Rated", Captured, StoredCapture)


class Fit(NamedTuple):
    """What a capture is to a person."""

    #: - `joins` an eye that was held, or `founds` a new one;
    #: - `unclear`: it matches no eye, but it or they are too poor for that to prove anything;
    #: - `differs`: it plainly is not the eye that it would have to be;
    #: - `mislabelled`: it matches an eye that has the other label.
    kind: Literal["joins", "founds", "unclear", "differs", "mislabelled"]
    #: The number of the eye that it belongs to or, if none, of the one that it would be forced on.
    eye: int
    #: That eye's label.
    label: Eye | None
    #: What is wrong, as the end of a sentence about the capture.
    objection: str | None = None
    #: The captures that came with it and won have no better claim than it has.
    is_tied: bool = False
    #: Of its eye it matches only captures that were forced on it, so it is no surer than they are.
    rests_on_force: bool = False
    #: Its reach, if other takes of its eye have measured that.
    reach: int | None = None


@dataclass(eq=False)
class _Group:
    #: Places among all the captures, the held ones first.
    members: list[int]
    eye: int | None = None
    #: The best score of any member against each of the captures that it met.
    met: dict[int, float] = field(default_factory=dict)


def best_of(captures: Iterable[Rated], count: int = REFERENCES) -> list[Rated]:
    return sorted(captures, key=lambda capture: -capture.quality)[:count]


def references(captures: Sequence[StoredCapture]) -> list[StoredCapture]:
    """Those that stand for each of a person's eyes, and for any captures that belong to neither."""
    return [
        one for eye in (1, 2, None) for one in best_of(c for c in captures if c.eye_number == eye)
    ]


def fit_to_eyes(
    held: Sequence[Captured],
    new: Sequence[Captured],
    vouched: Sequence[bool],
    forced: Collection[int] = (),
) -> list[Fit]:
    """A fit for each new capture. One that is not vouched for can join an eye, but found none.

    `forced` has the places of the held captures that were forced on their eyes.
    """
    if not held and len(new) == 1 and vouched[0]:
        return [Fit("founds", 1, new[0].label)]
    return _Sorting(held, new, vouched, forced).fits()


def with_eyes(captures: Sequence[Captured]) -> list[Captured]:
    """One person's captures, each with the eye that it is or is nearest to."""
    fits = fit_to_eyes([], captures, [True] * len(captures))
    return [one._replace(eye=fit.eye) for one, fit in zip(captures, fits, strict=True)]


def placed(capture: NewCapture, fit: Fit, force: bool = False) -> NewCapture:
    """The capture with its eye and standing, should it be kept."""
    if not fit.objection:
        standing: Standing = "forced" if fit.rests_on_force else "confirmed"
    elif force:
        standing = "forced"
    else:
        standing = "unconfirmed" if fit.kind == "unclear" else "stray"
    eye, quality = fit.eye if standing in TRUSTED else None, fit.reach or capture.quality
    return replace(capture, eye_number=eye, standing=standing, quality=quality)


class _Sorting:
    def __init__(
        self,
        held: Sequence[Captured],
        new: Sequence[Captured],
        vouched: Sequence[bool],
        forced: Collection[int],
    ) -> None:
        self._all, self._first_new = [*held, *new], len(held)
        self._vouched = [True] * len(held) + [*vouched]
        self._likeness = Likeness([capture.strip for capture in self._all])
        owned = ([n for n, one in enumerate(held) if one.eye == eye] for eye in (1, 2))
        self._groups = [_Group(own, eye) for eye, own in enumerate(owned, 1) if own]
        self._eyes = list(self._groups)
        self._forced = forced
        #: For each capture, those that it matches, and their scores.
        self._mates: list[dict[int, float]] = [{} for _ in self._all]

    def fits(self) -> list[Fit]:
        for place in range(self._first_new, len(self._all)):
            self._gather(place)
        fits: dict[int, Fit] = {}
        loose = [group for group in self._groups if not group.eye]
        loose.sort(key=lambda group: (*self._claim(group), -group.members[0]), reverse=True)
        for group in loose:
            if refusal := self._found(group):
                fits |= dict.fromkeys(group.members, refusal)
        for group in self._eyes:
            sure = self._sure_members(group)
            for place in group.members:
                fits[place] = self._within(group, place)._replace(rests_on_force=place not in sure)
        new = range(self._first_new, len(self._all))
        return [fits[place]._replace(reach=self._measured(place)) for place in new]

    def _measured(self, place: int) -> int:
        own, mates = self._all[place], self._mates[place].items()
        takes = (OtherTake(score, self._all[mate].quality) for mate, score in mates)
        return int(measured_reach(own.strip, own.quality, takes))

    def _gather(self, place: int) -> None:
        """Put a capture with those that it matches, which makes one group of them."""
        largest = sorted(self._groups, key=lambda group: (not group.eye, -len(group.members)))
        owners = {n: group for group in largest[:GROUPS] for n in self._best(group)}
        met = self._meet(place, list(owners))
        alike = [n for n in sorted(met, key=met.__getitem__)[::-1] if met[n] >= Likeness.MATCH]
        for mate in alike:
            self._mates[place][mate] = self._mates[mate][place] = met[mate]
        matched = list(dict.fromkeys(owners[n] for n in alike))
        self._groups.append(own := _Group([place], met=met))
        home = next((group for group in matched if group.eye), matched[0] if matched else own)
        for group in (*matched, own):
            if group is not home and not group.eye:
                home.members = sorted(home.members + group.members)
                home.met |= {n: max(s, home.met.get(n, s)) for n, s in group.met.items()}
                self._groups.remove(group)

    def _meet(self, place: int, others: Sequence[int]) -> dict[int, float]:
        scores = self._likeness.of(place, others).tolist() if others else []
        return dict(zip(others, scores, strict=True))

    def _sure_members(self, group: _Group) -> set[int]:
        """Those that a chain of matches ties to the eye without passing through a forced one."""
        unforced = {place for place in group.members if place not in self._forced}
        if len(unforced) == len(group.members):
            return unforced
        sure: set[int] = set()
        reached = {place for place in unforced if place < self._first_new}
        while reached:
            sure |= reached
            reached = {mate for place in reached for mate in self._mates[place]} & unforced - sure
        return sure

    def _found(self, group: _Group) -> Fit | None:
        """Make the group an eye, or else say why not."""
        label, eyes = self._label(group), self._eyes
        rivals = [eye for eye in eyes if label and self._label(eye) == label]
        if not rivals and len(eyes) == 2:
            rivals = [eye for eye in eyes if not are_opposite(self._label(eye), label)]
        free = 3 - (eyes[0].eye or 0) if eyes else 1
        if rivals or len(eyes) == 2:
            return self._refusal(group, rivals or eyes)
        is_vouched = any(self._vouched[n] for n in group.members)
        if not (is_vouched and all(self._is_other_eye(group, eye) for eye in eyes)):
            why = "matches no other capture, and is too poor to show that it is the other eye"
            return Fit("unclear", free, label, why)
        group.eye = free
        eyes.append(group)
        return None

    def _is_other_eye(self, group: _Group, eye: _Group) -> bool:
        if are_opposite(self._label(group), self._label(eye)):
            return True
        # Captures that match each other have shown that they are good enough.
        are_fair = all(len(g.members) > 1 or self._quality(g) >= FAIR for g in (group, eye))
        return are_fair and self._score(group, eye) - charge(len(group.members)) < CHANCE

    def _refusal(self, group: _Group, rivals: Sequence[_Group]) -> Fit:
        nearest = max(rivals, key=lambda rival: self._score(group, rival))
        label, eye = self._label(nearest), nearest.eye or 1
        is_tied = any(self._is_new(r) and self._claim(r) == self._claim(group) for r in rivals)
        which = f"the eye enrolled as {label}" if label and len(rivals) == 1 else None
        qualities = map(self._quality, (group, *rivals))
        if min(qualities) >= GOOD and self._score(group, nearest) < CHANCE:
            neither = "shows neither of the two eyes that are enrolled"
            why = f"does not show {which}" if which else neither
            return Fit("differs", eye, label, why, is_tied)
        why = f"does not match {which or 'either eye'}, though the captures are too poor to be sure"
        return Fit("unclear", eye, label, why, is_tied)

    def _within(self, group: _Group, place: int) -> Fit:
        given, label, eye = self._all[place].label, self._label(group), group.eye or 1
        others = [self._label(other) for other in self._eyes if other is not group]
        if are_opposite(given, label):
            votes = Counter(self._all[n].label for n in group.members)
            why = f"is labelled {given}, but shows the eye enrolled as {label}"
            return Fit(
                "mislabelled", eye, label, why, self._is_new(group) and votes[given] == votes[label]
            )
        if given in others and given and not self._held_label(group):
            return Fit("mislabelled", eye, None, f"does not show the eye enrolled as {given}")
        return Fit("founds" if self._is_new(group) else "joins", eye, label)

    def _claim(self, group: _Group) -> tuple[int, bool]:
        return len(group.members), self._quality(group) >= FAIR

    def _label(self, group: _Group) -> Eye | None:
        return self._held_label(group) or _commonest(self._all[n].label for n in group.members)

    def _held_label(self, group: _Group) -> Eye | None:
        return _commonest(self._all[n].label for n in group.members if n < self._first_new)

    def _is_new(self, group: _Group) -> bool:
        return group.members[0] >= self._first_new

    def _best(self, group: _Group) -> list[int]:
        return sorted(group.members, key=lambda n: -self._all[n].quality)[:REFERENCES]

    def _quality(self, group: _Group) -> float:
        return max(self._all[n].quality for n in group.members)

    def _score(self, a: _Group, b: _Group) -> float:
        scores = (x.met[n] for x, y in ((a, b), (b, a)) for n in y.members if n in x.met)
        return max(scores, default=0)


def _commonest(labels: Iterable[Eye | None]) -> Eye | None:
    """The first, where two are as common."""
    return next((label for label, _ in Counter(filter(None, labels)).most_common(1)), None)
