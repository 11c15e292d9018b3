"""The steps of a game: what clerks, reviewers and operators do, and their mistakes."""

from dataclasses import dataclass, field

import irisgrid
from tests.registry_model.pictures import PEOPLE, SIDES, picture_of, pictures_of


@dataclass
class Step:
    """One call of the public API."""

    kind: str
    method: str
    arguments: tuple = ()
    options: dict = field(default_factory=dict)
    #: The pictures that it presents.
    pictures: tuple = ()
    #: The rest is filled in when it is played.
    answer: object = None
    refusal: Exception | None = None

    def __str__(self):
        arguments = [one for one in self.arguments if not isinstance(one, irisgrid.Template)]
        result = repr(self.refusal or self.answer)[:240]
        return f"{self.kind}: {arguments} {[*self.pictures] or ''} {self.options} -> {result}"


class Player:
    """It chooses each step by what the gallery holds, so that most have something to work on."""

    def __init__(self, random):
        self.random, self.view = random, None
        #: Every name that has been given, with the person whom it was meant for.
        self.meant = {}
        self.cases_read, self.backups = [], 0
        self._people = random.randint(2, PEOPLE)
        weights = {
            self.register: 22,
            self.register_exception: 1,
            self.enroll: 9,
            self.dedupe: 3,
            self.authenticate: 4,
            self.read_case: 5,
            self.decide: 18,
            self.decide_late: 6,
            self.reopen: 9,
            self.replace: 3,
            self.relabel: 2,
            self.move: 4,
            self.rename: 4,
            self.delete_capture: 3,
            self.erase: 5,
            self.back_up: 1,
            self.restore: 1.5,
            self.check: 0.2,
        }
        # Each game has its own habits, so that rare steps come to follow one another in some.
        self._kinds = list(weights)
        self._weights = [weight * random.choice([0.3, 1, 1, 4]) for weight in weights.values()]

    def choose(self, view):
        self.view = view
        while True:
            (kind,) = self.random.choices(self._kinds, self._weights)
            if step := kind():
                return step

    # Enrolling

    def register(self):
        name = self._name()
        pictures, labels = self._visit(self.meant[name])
        options = {"allow_erased": self._chance(0.15)}
        if len(pictures) == 1 and self._chance(0.1):
            options["exception"] = "the other eye is bandaged"
        if self._chance(0.5):
            samples = _samples(name, pictures, labels)
            return Step("register", "register_many", (samples,), options, pictures)
        images = (picture.template for picture in pictures)
        return Step("register", "register", (name, *images), options | {"eyes": labels}, pictures)

    def register_exception(self):
        return Step("register without iris", "register", (self._name(),), {"exception": "no iris"})

    def enroll(self):
        samples, pictures = [], ()
        for name in [self._name() for _ in range(self.random.choice([1, 1, 2]))]:
            own, labels = self._visit(self.meant[name])
            samples, pictures = samples + _samples(name, own, labels), pictures + own
        options = {"force": self._chance(0.1), "allow_erased": self._chance(0.15)}
        return Step("enroll", "enroll_many", (samples,), options, pictures)

    def dedupe(self):
        return Step("dedupe", "dedupe")

    def authenticate(self):
        """With a picture that the subject has but should not be known by, if there is one."""
        if not (subject := self._pick(self._with_captures())):
            return None
        doubtful = [capture for capture in subject.captures if not capture.eye_number]
        picture = picture_of(self._pick(doubtful or subject.captures))
        picture = picture if self._chance(0.7) else self._picture(self._anyone())
        return Step(
            "authenticate", "authenticate", (subject.name, picture.template), {}, (picture,)
        )

    # Cases

    def read_case(self):
        if not (case := self._pick(self.view.open_cases)):
            return None
        self.cases_read.append(case)
        return Step("read a case", "case", (case.number,))

    def decide(self):
        return self._decision(self._pick(self.view.open_cases), "")

    def decide_late(self):
        return self._decision(self._pick(self.cases_read[-4:]), ", read earlier")

    def reopen(self):
        cases = list(self.view.cases.values())
        if self._chance(0.9):
            cases = [c for c in cases if c.outcome in ("merged", "distinct") and not c.reopened_as]
        if not (case := self._pick(cases)):
            return None
        note = {"note": f"{case.first.name} has complained"}
        return Step(f"reopen, {case.outcome or 'open'}", "reopen", (case.number,), note)

    def _decision(self, case, when):
        if not case:
            return None
        way = self.random.choices(["merge", "distinct", "refuse"], [6, 3, 1])[0]
        kept = self._pick(case.suspects if case.has_applicant else case.parties)
        options = {"merge_into": kept.name} if way == "merge" else {way: True}
        options |= {"note": f"seen with {kept.name}", "force": self._chance(0.15)}
        if way != "refuse" and self._chance(0.2):
            options["leave_out"] = [self.random.randint(1, 3)]
        return Step(way + when, "resolve", (case.number,), options)

    # Corrections

    def replace(self):
        if not (found := self._capture()):
            return None
        name, number, old = found
        new = self._picture(old.person, old.side) if self._chance(0.7) else self._stranger()
        (sample,) = _samples(name, [new], [None])
        return Step("replace", "replace_capture", (name, number, sample), self._force(), (new,))

    def relabel(self):
        if not (found := self._capture()):
            return None
        name, number, _ = found
        labels = {number: self._pick([*SIDES, None])}
        return Step("relabel", "relabel", (name, labels), self._force())

    def move(self):
        if not (found := self._capture()):
            return None
        name, number, picture = found
        owners = [
            s.name for s in self.view.subjects.values() if self.meant[s.name] == picture.person
        ]
        other = self._pick(owners) if owners and self._chance(0.7) else self._name(picture.person)
        return Step("move", "move_capture", (name, number, other), self._force())

    def rename(self):
        if not (subject := self._pick(self.view.subjects.values())):
            return None
        names = subject.name, self._name(self.meant[subject.name])
        return Step("rename", "rename", names, {"allow_erased": self._chance(0.3)})

    def delete_capture(self):
        found = self._capture()
        return found and Step("delete a capture", "delete_capture", found[:2])

    # The gallery as a whole

    def erase(self):
        names = self.view.names.values() if self._chance(0.6) else self.meant
        method = self._pick(["delete", "forget"])
        return names and Step(method, method, (self._pick(names),))

    def back_up(self):
        self.backups += 1
        return Step("back up", "back_up", (self.backups,))

    def restore(self):
        return self.backups and Step("restore", "restore", (self.random.randint(1, self.backups),))

    def check(self):
        return Step("check", "check")

    # Choices

    def _name(self, person=None):
        """A new name, or one that is or was in use. None is part of another."""
        if self.meant and self._chance(0.5):
            unused = [name for name in self.meant if name not in self.view.names.values()]
            return self._pick(unused if unused and self._chance(0.3) else self.meant)
        name = f"N{len(self.meant):04}"
        self.meant[name] = self._anyone() if person is None else person
        return name

    def _visit(self, person):
        """Pictures and their labels. Some are someone else's, and some labels are wrong."""
        person = self._anyone() if self._chance(0.08) else person
        sides = self._pick([SIDES, SIDES, SIDES[:1], SIDES[1:], (*SIDES, self._pick(SIDES))])
        pictures = tuple(
            self._stranger() if self._chance(0.1) else self._picture(person, side) for side in sides
        )
        if self._chance(0.3):
            return pictures, [None] * len(pictures)
        return pictures, [self._pick(SIDES) if self._chance(0.1) else p.side for p in pictures]

    def _picture(self, person, side=None):
        return self._pick(pictures_of(person, side or self._pick(SIDES)))

    def _stranger(self):
        return self._picture(self._anyone())

    def _capture(self):
        """A subject's name, and the number and the picture of one of their captures."""
        if not (subject := self._pick(self._with_captures())):
            return None
        capture = self._pick(subject.captures)
        return subject.name, capture.number, picture_of(capture)

    def _with_captures(self):
        return [subject for subject in self.view.subjects.values() if subject.captures]

    def _force(self):
        return {"force": self._chance(0.25)}

    def _anyone(self):
        return self.random.randrange(self._people)

    def _pick(self, choices):
        return self.random.choice(list(choices)) if choices else None

    def _chance(self, share):
        return self.random.random() < share


def _samples(name, pictures, labels):
    """As from a folder, whose files have the subject's name in their paths."""
    return [
        irisgrid.Sample(picture.template, name, label, name=f"{name}/{picture}.png")
        for picture, label in zip(pictures, labels, strict=True)
    ]
