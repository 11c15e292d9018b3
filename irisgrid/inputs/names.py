"""The eye that a file's name gives. A name that could mean something else gives none."""

import re
from collections.abc import Sequence
from pathlib import Path

from workers.label import EYES, Eye

_ONLY_AN_EYE = re.compile(r"(?:(?:eye|iris)[ _-]?)?(l|r|left|right)(?:[ _-]?(?:eye|iris))?")
#: CASIA's form: the collection and subject, the eye, and the capture.
_CASIA = re.compile(r"S\d{4}([LR])\d\d")
#: Runs of letters, of any alphabet, split where `camelCase` changes case.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_EYE_IN_FULL = re.compile(
    r"(?<![a-z])(?:(left|right)[ _-]?(?:eye|iris)|(?:eye|iris)[ _-]?(left|right))(?![a-z])"
)
#: Words that leave `left` or `L` its meaning, as `gaze_left` and `Samuel_L_Jackson` do not.
_NEUTRAL = {
    *("eye", "iris", "nir", "image", "img", "photo", "scan", "capture", "frame", "sample", "copy"),
    *("id", "subject", "person", "user", "session", "visit", "probe", "enrol", "enroll"),
}
#: A letter that touches a longer number is part of a serial or an identity number.
_SERIAL = re.compile(r"\d{5}[lr]|[lr]\d{4}", re.IGNORECASE)
#: `R1` may be a run or a round, unless there is an `L1` too.
_NUMBERED = re.compile(r"(?<![a-z])[lr]\d", re.IGNORECASE)
#: A subject, an eye, and perhaps the number of the take.
_ENDS_IN_AN_EYE = re.compile(rf"(.+?)[ _.-]+{_ONLY_AN_EYE.pattern}(?:[ _-]?\d\d?)?", re.IGNORECASE)


def subjects_and_eyes(stems: Sequence[str]) -> list[tuple[str, Eye | None]]:
    """Of files that are named for their subjects, as `008_L` and `008_R` are for one.

    A letter may be an initial, unless it follows a number, or the other eye's is there too.
    """
    found = [_ENDS_IN_AN_EYE.fullmatch(stem) for stem in stems]
    seen = {(match[1], EYES[match[2].lower()]) for match in found if match}

    def parted(stem: str, match: re.Match[str] | None) -> tuple[str, Eye | None]:
        if match and not eye_called(stem):
            subject, mark = match.groups()
            has_both = {(subject, "left"), (subject, "right")} <= seen
            if len(mark) > 1 or subject[-1].isdigit() or has_both:
                return subject, EYES[mark.lower()]
        return stem, None

    return list(map(parted, stems, found))


def eye_called(name: str) -> Eye | None:
    """The eye, if the whole name is a way to write one: `L`, `right` or `Left Eye`."""
    match = _ONLY_AN_EYE.fullmatch(name.lower())
    return EYES[match[1]] if match else None


def eyes_of_files(files: Sequence[tuple[Path, str | None]]) -> list[Eye | None]:
    """The eye of each file, given with its subject, judged beside that subject's other files."""
    groups: dict[tuple[Path, str | None], list[int]] = {}
    for index, (path, subject) in enumerate(files):
        groups.setdefault((path.parent, subject), []).append(index)
    eyes: dict[int, Eye | None] = {}
    for (_, subject), indices in groups.items():
        stems = [files[index][0].stem for index in indices]
        eyes.update(zip(indices, _eyes_named(stems, subject), strict=True))
    return [eyes[index] for index in range(len(files))]


def _eyes_named(stems: Sequence[str], subject: str | None) -> list[Eye | None]:
    names = [_without(subject, stem) for stem in stems]
    marks = [_mark(name) for name in names]
    letters = {mark for mark in marks if len(mark) == 1}
    # Beside `G` and `B`, or `S` and `M`, the letters are colours or sizes.
    letters_are_eyes = letters <= {"l", "r"}

    def eye(stem: str, name: str, mark: str) -> Eye | None:
        if casia := _CASIA.fullmatch(stem):
            return EYES[casia[1].lower()]
        if len(mark) == 1 and (not letters_are_eyes or _SERIAL.search(name)):
            return None
        if len(mark) == 1 and _NUMBERED.search(name) and len(letters) < 2:
            return None
        return EYES.get(mark)

    return list(map(eye, stems, names, marks))


def _without(subject: str | None, stem: str) -> str:
    """The subject's own name says nothing of the eye, even if it is `Ann L` or `Right`."""
    parts = re.findall(r"[^\W_]+", subject or "")
    if not any(map(_WORD.search, parts)):
        return stem
    name = r"[\W_]*".join(parts)
    return re.sub(rf"(?<![^\W\d_]){name}(?![^\W\d_])", " ", stem, count=1, flags=re.IGNORECASE)


def _mark(name: str) -> str:
    """The one word of a name that could give the eye, in lower case, or else nothing."""
    words = [word.lower() for word in _WORD.findall(name)]
    sides = {first or last for first, last in _EYE_IN_FULL.findall(" ".join(words))}
    if sides:
        sides |= {"left", "right"}.intersection(words)
    telling = sides or set(words) - _NEUTRAL
    return telling.pop() if len(telling) == 1 else ""
