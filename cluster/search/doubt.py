"""What a search's answer may hide: images of two people, or of an eye that is not enrolled."""

from collections import Counter
from collections.abc import Sequence

from cluster.model.eyes import references
from cluster.store import Reader
from scheduler.found import Found
from scheduler.likeness import group_eyes
from scheduler.rule import GOOD, TWO_PEOPLE, judge_people, only_the_other_eye
from workers.label import Eye
from workers.template.reach import reach_of
from workers.template.template import Template

#: This many of a search's best matches are compared eye by eye.
FEW_PEOPLE = 4


def doubt_about(
    moment: Reader,
    templates: Sequence[Template],
    labels: Sequence[Eye | None],
    among: Sequence[str],
    found: Found,
) -> str | None:
    """Why the answer cannot be taken as it stands, if that is so."""
    good = [template for template in templates if reach_of(template) >= GOOD]
    if (eyes := len(set(group_eyes([template.strip for template in good])))) > 2:
        return f"the images show {eyes} different eyes, and so are not one person's"
    if not found.matches:
        named = moment.people_named(among).values() if any(labels) else ()
        held = (moment.captured(references(one.trusted)) for one in named if one.trusted)
        return next(filter(None, (only_the_other_eye(labels, own) for own in held)), None)
    matched_as = dict[int, Eye | None]()
    for person in moment.people_with_ids(found.people[:FEW_PEOPLE] if eyes > 1 else ()).values():
        if own := references(person.trusted):
            judged = judge_people(templates, labels, moment.captured(own))
            if judged.doubt == TWO_PEOPLE:
                return TWO_PEOPLE
            same = (one for one in enumerate(judged.eyes) if one[1].verdict == "same")
            matched_as |= {eye: own[one.pair.capture].eye for eye, one in same}
    for label, count in Counter(filter(None, matched_as.values())).most_common(1):
        if count > 1 and len(found.matches) > 1:
            return f"the images match two different {label} eyes: these may be two people's"
    return None
