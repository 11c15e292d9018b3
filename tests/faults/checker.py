"""What a history must not show."""

from collections import defaultdict


def violations(history, is_enrolled):
    """`is_enrolled` says whether the store holds a subject at the end."""
    people = defaultdict(list)
    for event in history:
        people[event.person].append(event)
        if event.outcome == "unanswered":
            yield f"request unanswered: {event}"
        if event.outcome == "error" and event.action not in ("search", "look"):
            yield f"accepted write dropped: {event}"
    for events in people.values():
        if any(event.action in ("register", "open case") for event in events):
            yield from _registry(events)
            continue
        enrolments = {event.subject: event for event in events if event.action == "enrol"}
        deletions = {event.subject: event for event in events if event.action == "delete"}
        searches = [e for e in events if e.action == "search" and e.outcome == "done"]
        for search in searches:
            if search.found - enrolments.keys() or search.subject in search.found:
                yield f"wrong person returned: {search}"
        for name, enrolment in enrolments.items():
            yield from _life(name, enrolment, deletions.get(name), searches, is_enrolled)
        twins = [search for search in searches if search.subject]
        enrolled = all(enrolment.outcome == "done" for enrolment in enrolments.values())
        if len(twins) == 2 and enrolled and not (twins[0].found or twins[1].found):
            yield f"neither of two enrolments saw the other: {twins}"


def _registry(events):
    """One person who was registered at several desks at once, or merged. Deletion comes last."""
    done = [event for event in events if event.outcome == "done"]
    desks = [event for event in done if event.action == "register"]
    enrolled = [event.subject for event in desks if event.status == "enrolled"]
    if merge := next((event for event in done if event.action == "merge"), None):
        yield from _merged(merge, done)
    elif len(enrolled) > 1:
        yield f"enrolled twice by register: {desks}"
    elif len(desks) == 3 and not all(e.found == {*enrolled} - {e.subject} for e in desks):
        yield f"a registration missed the one that enrolled: {desks}"
    elif len(desks) == 3 and not enrolled:
        yield f"no desk enrolled a newcomer: {desks}"
    for look in events:
        if look.action == "look" and look.outcome == "error":
            yield f"acknowledged write lost: {look}"


def _merged(merge, done):
    """Only the name that goes had the eye that is searched for. A reopening gives it back."""
    gone, kept = f"{merge.person}a", merge.subject
    reopen = next((event for event in done if event.action == "reopen"), None)
    for look in (event for event in done if event.action in ("search", "register")):
        found, is_reopening = look.found & {gone, kept}, reopen and reopen.began < look.ended
        if not found:
            yield f"missed during a {'reopening' if is_reopening else 'merge'}: {look}"
        elif merge.ended < look.began and not is_reopening and found != {kept}:
            yield f"merged name returned: {look}"
        elif reopen and reopen.ended < look.began and found != {gone}:
            yield f"found as merged after a reopening: {look}"
    for look in (event for event in done if reopen and event.action == "look" and event.subject):
        # A capture's source is the name under which it was first enrolled.
        sources = [capture.source for capture in look.answer.captures]
        if sources != [look.subject] * (2 if look.subject == gone else 1):
            yield f"not its own captures after a reopening: {look}"
        if not any({*c.subjects} == {gone, kept} and not c.outcome for c in look.answer.cases):
            yield f"no open case after a reopening: {look}"


def _life(name, enrolment, deletion, searches, is_enrolled):
    if enrolment.outcome != "done":
        return
    deleted = deletion and deletion.outcome == "done"
    for search in searches:
        present = enrolment.ended < search.began and not (
            deletion and deletion.began < search.ended
        )
        if present and name not in search.found and name != search.subject:
            yield f"false no match for {name}: {search}"
        if deleted and deletion.ended < search.began and name in search.found:
            yield f"deleted person returned: {search}"
    if not deletion and not is_enrolled(name):
        yield f"acknowledged write lost: {enrolment}"
    if deleted and is_enrolled(name):
        yield f"acknowledged write lost: {deletion}"
