"""What the test knows of a gallery from the steps that it has played, by its own bookkeeping."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.registry_model.pictures import picture_of
from tests.registry_model.view import eyes_in


@dataclass(frozen=True, eq=False)
class Erasure:
    people: frozenset
    names: frozenset
    eyes: frozenset
    is_forgotten: bool
    #: Everyone who was someone else at the time.
    others: frozenset

    def __deepcopy__(self, _):
        return self


@dataclass
class Knowledge:
    """People are known by their ids. A backup keeps a copy of this, and a restore takes it up."""

    #: Who was merged into whom, and who went in each case that was settled so.
    merged_into: dict = field(default_factory=dict)
    went_in: dict = field(default_factory=dict)
    #: By case, the pairs that stand as distinct.
    distinct: dict = field(default_factory=dict)
    #: The open cases whose people have changed, each with how.
    outdated: dict = field(default_factory=dict)
    #: A subject's id with a picture, for each capture that awaits `dedupe`.
    unchecked: set = field(default_factory=set)
    #: The pictures that each id had of their own before any merge, and still has. Those that came
    #: to two people while they were one may go with either.
    own: defaultdict = field(default_factory=lambda: defaultdict(set))
    either: set = field(default_factory=set)
    #: The latest bearer of each name.
    bearers: dict = field(default_factory=dict)
    erasures: list = field(default_factory=list)
    #: The names of the erased, unless they were allowed back.
    barred: set = field(default_factory=set)
    forgotten: set = field(default_factory=set)

    def present(self, person):
        while person in self.merged_into:
            person = self.merged_into[person]
        return person

    def within(self, person):
        """Their id, and those of all who were merged into them."""
        merged = (one for one, holder in self.merged_into.items() if holder == person)
        return {person}.union(*map(self.within, merged))

    def are_distinct(self, a, b):
        pairs = (pair for pairs in self.distinct.values() for pair in pairs)
        return any({self.present(x), self.present(y)} == {a, b} for x, y in pairs)

    def learn(self, step, before, after):
        if step.refusal:
            return
        self._learn_changes(before, after)
        if step.method == "resolve" and not before.cases[step.arguments[0]].outcome:
            self._learn_decision(before.cases[step.arguments[0]], step.options, before)
        if step.method == "reopen":
            self.distinct.pop(step.arguments[0], None)
            self.merged_into.pop(self.went_in.pop(step.arguments[0], None), None)
        if step.method in ("delete", "forget"):
            self._learn_erasure(step, before)
        self._learn_captures(step, before, after)
        for person, name in after.names.items() - before.names.items():
            self.bearers[name] = person
            if step.options.get("allow_erased"):
                self._allow(name)

    def learn_restore(self, erasures, restored):
        """This is a backup's knowledge, and `erasures` are all that there have ever been."""
        for erasure in erasures:
            if erasure not in self.erasures:
                self._add(erasure)
                for person in erasure.people:
                    if self.merged_into.get(person) not in erasure.people:
                        self.merged_into.pop(person, None)
        # Someone who was merged into one of them by mistake is a subject again, as from a folder.
        for person in self.merged_into.keys() & restored.subjects.keys():
            del self.merged_into[person]
            self.unchecked |= {(person, picture) for picture in restored.enrolled(person)}
        self.went_in = {case: n for case, n in self.went_in.items() if n in self.merged_into}
        self._drop_what_is_gone(restored)
        # Someone else may have borne one of those names when the backup was made.
        for name, person in self.bearers.items():
            if self.present(person) in restored.subjects or person in restored.names:
                self._allow(name)

    def _learn_changes(self, before, after):
        for case in before.open_cases:
            for person in (party.person for party in case.parties):
                had, has = before.enrolled(person), after.enrolled(person)
                if before.names.get(person) != after.names.get(person):
                    self.outdated[case.number] = "a name has changed or gone"
                elif had - has:
                    self.outdated[case.number] = "a capture was lost"
                elif eyes_in(has) - eyes_in(had):
                    self.outdated[case.number] = "an eye was gained"

    def _learn_decision(self, case, options, before):
        if options.get("distinct"):
            self.distinct[case.number] = [(case.first.person, p.person) for p in case.suspects]
        if into := options.get("merge_into"):
            kept = next(party for party in reversed(case.parties) if party.name == into)
            gone = case.suspects[0] if kept == case.first else case.first
            offered = before.offered(gone.person, case)
            for person in self.within(gone.person):
                self.own[person] -= {offered[number] for number in options.get("leave_out", ())}
            self.merged_into[gone.person], self.went_in[case.number] = kept.person, gone.person

    def _learn_captures(self, step, before, after):
        is_regrouping = step.method in ("resolve", "reopen")
        for person in after.names:
            new = after.pictures(person) - before.pictures(person)
            if not is_regrouping:
                (self.own[person] if len(self.within(person)) == 1 else self.either).update(new)
            if step.method == "enroll_many":
                self.unchecked |= {
                    (person, p) for p in after.enrolled(person) - before.enrolled(person)
                }
        # A correction checks the capture that it is about, as it does a new one.
        for person, subject in before.subjects.items():
            if step.method in ("relabel", "replace_capture") and subject.name == step.arguments[0]:
                corrected = set(subject.captures) - set(after.subjects[person].captures)
                self.unchecked -= {(person, picture_of(capture)) for capture in corrected}
        if step.method == "dedupe":
            self.unchecked.clear()
        self._drop_what_is_gone(after)

    def _drop_what_is_gone(self, view):
        self.unchecked = {(n, p) for n, p in self.unchecked if p in view.enrolled(n)}
        for person, pictures in self.own.items():
            pictures &= view.pictures(self.present(person))

    def _learn_erasure(self, step, before):
        """A former name erases no one who has another now."""
        (name,), is_forgotten = step.arguments, step.method == "forget"
        person = self.present(self.bearers.get(name))
        if before.names.get(person, name) != name:
            return
        (answer,) = step.answer if is_forgotten else step.answer.erasures
        if not (answer.found or person in before.names):
            return
        people = self.within(person) - {None}
        names = {name, *(one for one, bearer in self.bearers.items() if bearer in people)}
        others = set().union(*map(self.within, before.names)) - people
        eyes = eyes_in(before.pictures(person))
        self._add(Erasure(*map(frozenset, (people, names, eyes)), is_forgotten, frozenset(others)))

    def _add(self, erasure):
        self.erasures.append(erasure)
        self.barred |= erasure.names
        if erasure.is_forgotten:
            self.forgotten |= erasure.names

    def _allow(self, name):
        self.barred.discard(name)
        self.forgotten.discard(name)
