"""A registry's guarantees, as checks of what one step has left behind."""

import itertools
from dataclasses import replace

from tests.registry_model.pictures import picture_of
from tests.registry_model.view import eyes_in

ONE_PERSON = "a subject is one person"
ONE_SUBJECT = "a person is one subject"
AS_SEEN = "a decision is about what its reviewer saw"
STAYS_ERASED = "erased stays erased"
SOUND = "the gallery is sound"


class Violation(AssertionError):
    def __init__(self, guarantee, what):
        super().__init__(f"{guarantee}, but {what}")
        self.guarantee = guarantee


def require(condition, guarantee, what):
    if not condition:
        raise Violation(guarantee, what)


# A subject is one person


def check_eyes(after):
    for subject in after.subjects.values():
        eyes = {}
        for capture in subject.captures:
            numbers = (1, 2) if capture.standing in ("confirmed", "forced") else (None,)
            require(capture.eye_number in numbers, ONE_PERSON, f"{subject.name} has {capture}")
            if capture.standing == "confirmed":
                eyes.setdefault(capture.eye_number, set()).add(picture_of(capture))
        for pictures in eyes.values():
            is_one = len(eyes_in(pictures)) == 1
            require(is_one, ONE_PERSON, f"{pictures} are confirmed as one eye of {subject.name}")


def check_forcing(step, before, after):
    """Without `force`, only another capture of an eye that was forced on someone can be forced."""
    for person, subject in after.subjects.items():
        if not (new := _forced(subject) - _forced(before.subjects.get(person))):
            continue
        sources = before.subjects if step.method in ("resolve", "reopen") else [person]
        earlier = set().union(*(_forced(before.subjects.get(one)) for one in sources))
        is_allowed = step.options.get("force") or eyes_in(new) <= eyes_in(earlier)
        require(is_allowed, ONE_PERSON, f"{new} were forced on {subject.name} unasked")
        is_recorded = any("force" in event.text for event in after.events)
        require(is_recorded, ONE_PERSON, f"no event says that {new} were forced")


def check_authentication(step, after):
    if step.method == "authenticate" and step.answer and step.answer.status == "match":
        (subject,) = (one for one in after.subjects.values() if one.name == step.arguments[0])
        trusted = (c for c in subject.captures if c.standing in ("confirmed", "forced"))
        is_theirs = eyes_in(step.pictures) <= eyes_in(map(picture_of, trusted))
        require(is_theirs, ONE_PERSON, f"{step.pictures} authenticates as {subject.name}")


def _forced(subject):
    return {picture_of(c) for c in subject.captures if c.standing == "forced"} if subject else set()


# A person is one subject


def check_pairs(known, after):
    eyes = {
        person: eyes_in(
            picture
            for picture in after.enrolled(person)
            if picture.is_good and (person, picture) not in known.unchecked
        )
        for person in after.subjects
    }
    asked = [{c.first.person, party.person} for c in after.open_cases for party in c.suspects]
    for a, b in itertools.combinations(eyes, 2):
        if (shared := eyes[a] & eyes[b]) and {a, b} not in asked:
            names = f"{after.names[a]} and {after.names[b]}"
            require(known.are_distinct(a, b), ONE_SUBJECT, f"{names} share {shared}, with no case")


def check_awaiting(known, step, status):
    counted, due = status.awaiting_dedupe, len(known.unchecked)
    most = 0 if step.method == "dedupe" else status.templates
    require(due <= counted <= most, ONE_SUBJECT, f"{counted} await `dedupe`, and not {due}")


# A decision is about what its reviewer saw


def check_decision(known, step, before, after):
    """It may have been read at any time since it was opened. To repeat a decision does nothing."""
    if step.method != "resolve" or step.refusal:
        return
    case = before.cases[step.arguments[0]]
    if case.outcome:
        way = "distinct" if "distinct" in step.options else "refused"
        way = "merged" if "merge_into" in step.options else way
        is_repeat = case.outcome == way and not (case.reopened_as or "leave_out" in step.options)
        is_harmless = (before.subjects, before.cases) == (after.subjects, after.cases)
        require(is_repeat and is_harmless, AS_SEEN, f"case {case.number} was decided twice")
    else:
        change = known.outdated.get(case.number)
        require(not change, AS_SEEN, f"case {case.number} was decided after {change}")


def check_history(known, step, before, after):
    forgotten = {name for one in known.erasures if one.is_forgotten for name in one.names}
    for number, old in before.cases.items():
        require(new := after.cases.get(number), AS_SEEN, f"case {number} has gone")
        if step.method in ("forget", "restore"):
            gone = {p.person for p in old.parties if known.present(p.person) not in after.names}
            old = _as_forgotten(old, new, forgotten, gone)
        if step.method == "reopen" and step.arguments[0] == number and not old.reopened_as:
            old = replace(old, reopened_as=new.reopened_as)
        is_same = old == new if old.outcome else old.parties == new.parties
        require(is_same, AS_SEEN, f"{old} has become {new}")


def check_numbering(questions, after):
    """`questions` has the people whom each number was ever about, even before a restore."""
    for number, case in after.cases.items():
        people = [party.person for party in case.parties]
        is_same = questions.setdefault(number, people) == people
        require(is_same, AS_SEEN, f"the number {number} was given to two cases")


def check_undoing(known, step, before, after):
    if step.method != "reopen" or step.refusal or step.arguments[0] not in known.went_in:
        return
    gone = known.went_in[step.arguments[0]]
    holder, leaving = known.present(gone), known.within(gone)
    brought = set().union(*(known.own[one] for one in leaving))
    kept = set().union(*(known.own[one] for one in known.within(holder) - leaving))
    returned, left = after.pictures(gone), after.pictures(holder)
    require(brought <= returned, AS_SEEN, f"{brought - returned} were not given back")
    require(kept <= left, AS_SEEN, f"{kept - left} were taken from their owner")
    stayed = (brought - kept - known.either) & left
    require(not stayed, AS_SEEN, f"{stayed} stayed where the merge had put them")
    lost = before.enrolled(holder) - returned - left
    require(not lost, AS_SEEN, f"{lost} were lost when the merge was undone")


def check_refusal(step, before, after):
    is_unchanged = (before.subjects, before.cases) == (after.subjects, after.cases)
    require(is_unchanged or not step.refusal, SOUND, "a step that was refused has changed it")


def _as_forgotten(old, new, names, people):
    """The old case, with those of the new one's changes that forgetting allows."""
    parties = tuple(
        replace(was, name=now.name)
        if now.name == "(erased)" and (was.name in names or was.person in people)
        else was
        for was, now in zip(old.parties, new.parties, strict=True)
    )
    is_theirs = any(party.person in people for party in old.parties)
    texts = {
        text: getattr(new, text)
        for text in ("note", "reopened_because", "exception")
        if is_theirs or any(name in (getattr(old, text) or "") for name in names)
    }
    return replace(old, parties=parties, **texts)


# Erased stays erased


def check_erased(known, after):
    for person, name in after.names.items():
        require(name not in known.barred, STAYS_ERASED, f"{name} is back")
        is_erased = any(person in erasure.people for erasure in known.erasures)
        require(not is_erased, STAYS_ERASED, f"someone who was erased is back as {name}")


def check_restore(known, erasures, after):
    """`known` is of the backup's time, and `erasures` are all that there have been."""
    for erasure in set(erasures) - set(known.erasures):
        for person, name in after.names.items():
            eyes = eyes_in(after.pictures(person))
            is_back = name in erasure.names and eyes & erasure.eyes and person not in erasure.others
            require(not is_back, STAYS_ERASED, f"{name} is back")
            staying = known.within(person) - erasure.people
            brought = set().union(*(known.own[one] for one in known.within(person) - staying))
            theirs = brought.difference(known.either, *(known.own[one] for one in staying))
            theirs &= after.enrolled(person)
            require(not theirs, STAYS_ERASED, f"{theirs} are back, as part of {name}")


def check_forgotten(known, after):
    if not known.forgotten:
        return
    sources = [c.source for subject in after.subjects.values() for c in subject.captures]
    sources += [f"{r.subject} {r.source}" for own in after.waiting.values() for r in own]
    events = [f"{event.text} {event.subjects}" for event in after.events]
    cases = [
        f"case {case.number}: {[p.name for p in case.parties]} {case.note} {case.reopened_because}"
        for case in after.cases.values()
    ]
    for text, name in itertools.product((*sources, *events, *cases), known.forgotten):
        if name in text:
            raise Violation(STAYS_ERASED, f"the forgotten {name} is in {text!r}")


# The gallery is sound


def check_soundness(step, after, after_event):
    numbers = [event.number for event in after.events]
    expected = list(range(after_event + 1, after_event + 1 + len(numbers)))
    require(numbers and numbers == expected, SOUND, f"events {numbers} follow {after_event}")
    if step.method == "check":
        require(not step.answer.damage, SOUND, f"`check` finds {step.answer.damage}")
