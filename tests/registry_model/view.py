"""What a gallery holds at one moment. It is read from the store, so that it adds no events."""

from dataclasses import dataclass, field

from tests.registry_model.pictures import picture_of

#: More events than any game has.
ALL_EVENTS = 10**6


@dataclass(frozen=True)
class View:
    #: By id, which stays with a person whatever becomes of their name.
    subjects: dict = field(default_factory=dict)
    #: These two are by the case's number.
    cases: dict = field(default_factory=dict)
    waiting: dict = field(default_factory=dict)
    #: Only the latest, unless all were asked for.
    events: list = field(default_factory=list)

    @classmethod
    def of(cls, gallery, after_event):
        with gallery.connection.location.backend().store.snapshot() as moment:
            subjects = moment.people_with_ids([person.id for person in moment.everyone()])
            cases = {case.number: case for case in moment.books.cases}
            waiting = {case.number: [] for case in cases.values() if case.waiting}
            for one in moment.books.waiting if waiting else ():
                waiting[one.case].append(one.capture.record)
            events = moment.events.after(after_event, ALL_EVENTS)
        return cls(dict(sorted(subjects.items())), cases, waiting, events)

    @property
    def open_cases(self):
        return [case for case in self.cases.values() if not case.outcome]

    @property
    def names(self):
        """Of the subjects and the waiting applicants, by id."""
        applicants = (self.cases[number].first for number in self.waiting)
        names = {applicant.person: applicant.name for applicant in applicants}
        return names | {key: subject.name for key, subject in self.subjects.items()}

    def enrolled(self, person):
        """The pictures that this id has as a subject."""
        captures = self.subjects[person].captures if person in self.subjects else ()
        return set(map(picture_of, captures))

    def pictures(self, person):
        """With those that wait."""
        cases = (n for n in self.waiting if self.cases[n].first.person == person)
        waiting = {picture_of(record.template) for n in cases for record in self.waiting[n]}
        return self.enrolled(person) | waiting

    def offered(self, person, case):
        """By number, the pictures that this person would bring to a merge in that case."""
        subject = self.subjects.get(person)
        captures, last = (subject.captures, subject.last_capture) if subject else ((), 0)
        waiting = enumerate(self.waiting.get(case.number, ()), last + 1)
        held = {capture.number: picture_of(capture) for capture in captures}
        return held | {number: picture_of(record.template) for number, record in waiting}


def eyes_in(pictures):
    return {picture.eye for picture in pictures}
