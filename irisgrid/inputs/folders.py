"""Folders laid out as `subject/**/image`."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from irisgrid.inputs.names import eye_called, eyes_of_files
from irisgrid.inputs.samples import Sample
from workers.errors import UnreadableInput
from workers.reading.files import GALLERY_FILE
from workers.reading.pictures import is_record
from workers.template.file import is_template_file

#: Images, and then clips.
IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".heic", ".heif", ".j2c", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpf"),
    *(".jpg", ".jpx", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
    *(".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"),
}
#: Pictures of kinds that are not read. Each is reported as an error, as someone may be left out.
UNREAD_SUFFIXES = {
    *(".3gp", ".arw", ".cr2", ".cr3", ".dcm", ".dng", ".flv", ".gif", ".jxl", ".mpeg", ".mpg"),
    *(".mts", ".nef", ".orf", ".psd", ".raf", ".raw", ".rw2", ".wmv", ".wsq"),
}
#: This many of the files that are passed over are named.
MOST_NAMED = 20
#: A file with such a name is reported if it is damaged or empty, and not passed over.
TRANSACTION_SUFFIXES = {".an2", ".ebts", ".eft", ".nist", ".nst"}
#: This many folders side by side are taken for people, if no other subject has any like them.
CROWD = 10
#: This many are taken for people in any case.
LARGE_CROWD = 50

_SESSION = re.compile(
    r"(session|sessao|visit|day|capture|take)[ _-]?\d+|(19|20)\d\d-[01]\d-[0-3]\d", re.IGNORECASE
)
#: Looser, so that it fits some identity numbers too: it can clear a folder, but not condemn one.
_DATE = re.compile(r"(19|20)\d\d([ _.-]?[01]\d.*)?|\d\d?[_.-]\d\d?[_.-](19|20)\d\d.*")

log = logging.getLogger("irisgrid")


def read_folder(root: Path, subject: str | None = None) -> list[Sample]:
    """Its images and records. With a `subject`, the whole folder is that one person's."""
    samples, others = [], list[Path]()
    for folder, paths in _walk(root):
        files = list(filter(_worth_reading, paths))
        others += sorted(set(paths) - set(files))
        parts = folder.relative_to(root).parts
        owner, below = (subject, parts) if subject or not parts else (parts[0], parts[1:])
        by_folder = next(filter(None, map(eye_called, below)), None)
        for path, by_name in zip(files, eyes_of_files([(f, owner) for f in files]), strict=True):
            problem = None
            if by_folder and by_name and by_folder != by_name:
                problem = f"its folder says {by_folder} eye, and its name {by_name}: correct one"
            eye = by_folder or by_name
            samples.append(Sample(path, owner, eye, name=str(path), problem=problem))
    if others:
        log.warning("%s", _passed_over(root, others))
    return samples


def readable_files(root: Path) -> list[Path]:
    return [path for _, paths in _walk(root) for path in paths if _worth_reading(path)]


def _passed_over(root: Path, files: Sequence[Path]) -> str:
    names = ", ".join(repr(str(file.relative_to(root))) for file in files[:MOST_NAMED])
    more = f", and {len(files) - MOST_NAMED:,} more" if files[MOST_NAMED:] else ""
    count = "1 file is" if len(files) == 1 else f"{len(files):,} files are"
    return f"in {str(root)!r}, {count} not read, being no image, clip or record: {names}{more}"


def require_subject_folders(root: Path, samples: Sequence[Sample]) -> None:
    """Refuse a folder whose layout shows that its first folders are not people."""
    places = {Path(sample.name).parent.relative_to(root).parts for sample in samples} - {()}
    if misread := _eyes_or_sessions(places):
        raise UnreadableInput(
            f"the folder {root / misread} would be a subject, but is named like an eye or a "
            "session. Give the folder that holds one folder for each person, or --subject if all "
            "this is one person, or a manifest"
        )
    if crowd := _crowd(places):
        parts, count = crowd
        raise UnreadableInput(
            f"the {count} folders in {root.joinpath(*parts)} would all be the subject "
            f"{parts[0]!r}. If they are people, give that folder. If they are one person's "
            "sessions, name them session1, session2 and so on, or use --subject or a manifest"
        )


def _eyes_or_sessions(places: set[tuple[str, ...]]) -> str | None:
    """A first folder that is part of one person's images. `places` are the folders with images."""
    subjects = sorted({parts[0] for parts in places})
    # A folder with eye folders of its own is a person, whatever its name.
    people = {parts[0] for parts in places if any(map(eye_called, parts[1:]))}
    eyes = [name for name in subjects if eye_called(name) and name not in people]
    lettered = any(len(name) == 1 and name.isalpha() and name not in eyes for name in subjects)
    if len(set(map(eye_called, eyes))) == 2 and not lettered:
        return eyes[0]
    if subjects and all(name in eyes or _SESSION.fullmatch(name) for name in subjects):
        return subjects[0]
    return None


def _crowd(places: set[tuple[str, ...]]) -> tuple[tuple[str, ...], int] | None:
    """A subject's folder with too many folders in it for one person, and how many."""
    inner = {parts[:depth] for parts in places for depth in range(2, len(parts) + 1)}
    counts = Counter(parts[:-1] for parts in sorted(inner) if _may_be_person(parts[-1]))
    alone = len({parts[0] for parts in counts}) == 1
    for parts, count in counts.most_common(1):
        if count >= (CROWD if alone else LARGE_CROWD):
            return parts, count
    return None


def _may_be_person(name: str) -> bool:
    return not (eye_called(name) or _SESSION.fullmatch(name) or _DATE.fullmatch(name))


def _walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, passing over hidden ones and a gallery's own."""

    def unreadable(error: OSError) -> None:
        raise UnreadableInput(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if _worth_entering(here / name))
        paths = (here / name for name in sorted(files) if not name.startswith("."))
        is_gallery = GALLERY_FILE in files
        yield here, list(filter(_worth_reading, paths) if is_gallery else paths)


def _worth_reading(file: Path) -> bool:
    by_name = file.suffix.lower() in IMAGE_SUFFIXES | UNREAD_SUFFIXES | TRANSACTION_SUFFIXES
    return by_name or is_record(file) or is_template_file(file)


def _worth_entering(folder: Path) -> bool:
    loops = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (folder.name.startswith(".") or folder.name == "__MACOSX" or loops)
