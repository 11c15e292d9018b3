"""Sources of images: single files, folders of subjects, and manifests."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from irisgrid.inputs.folders import read_folder, require_subject_folders
from irisgrid.inputs.manifest import MANIFEST_SUFFIXES, Row, read_manifest
from irisgrid.inputs.names import eye_called, eyes_of_files, subjects_and_eyes
from irisgrid.inputs.samples import Probe, Sample
from workers.errors import UnreadableInput
from workers.reading.pictures import is_record

Source = str | os.PathLike[str]


def read_samples(
    *sources: Source,
    measures: Sequence[str] = (),
    required: Sequence[str] = (),
    subject: str | None = None,
) -> list[Sample]:
    """Images with their subjects, to enrol.

    The subject is `subject` if given, else the manifest's column, the first folder under a source
    folder, or a single file's name. A manifest's `measures` are read where it has them, and it
    must have the columns in `required`.
    """
    columns, grouped_by = (required, None) if subject else ([*required, "subject"], "subject")
    paths = [Path(source) for source in sources]
    single = _single_files([path for path in paths if _is_image(path)], subject)
    samples: list[Sample] = []
    for path in paths:
        if path in single:
            samples.append(single[path])
        else:
            samples += (row.sample for row in _rows(path, columns, measures, grouped_by, subject))
    if subject:
        return [replace(sample, subject=subject) for sample in samples]
    no_subject = "it has no subject: put it in a folder that is named for one, or use --subject"
    return [s if s.subject else replace(s, problem=s.problem or no_subject) for s in samples]


def read_probes(*sources: Source, measures: Sequence[str] = ()) -> list[Probe]:
    """Searches, in order: one an image, but one for a manifest's rows that share a `probe`."""
    probes: list[Probe] = []
    for path in map(Path, sources):
        if _is_image(path):
            probes.append(Probe(str(path), (Sample(path, path.stem, name=str(path)),)))
            continue
        groups: dict[str | int, list[Sample]] = {}
        for index, row in enumerate(_rows(path, [], measures, "probe")):
            groups.setdefault(row.probe or index, []).append(row.sample)
        for key, samples in groups.items():
            probes.append(Probe(key if isinstance(key, str) else samples[0].name, tuple(samples)))
    return probes


def _single_files(paths: Sequence[Path], subject: str | None) -> dict[Path, Sample]:
    """With a `subject`, a file's name may give the eye. Without one, it is the subject too."""
    if subject:
        eyes = eyes_of_files([(path, subject) for path in paths])
        return {p: Sample(p, subject, eye, name=str(p)) for p, eye in zip(paths, eyes, strict=True)}
    stems = Counter(path.stem for path in set(paths))

    def problem(path: Path) -> str | None:
        if stems[path.stem] > 1:
            return "another file has the same name, so the name is no subject: use --subject"
        if eye_called(path.stem):
            return "it is named for an eye, so the name is no subject: use --subject"
        return None

    named = zip(paths, subjects_and_eyes([path.stem for path in paths]), strict=True)
    return {path: Sample(path, *own, name=str(path), problem=problem(path)) for path, own in named}


def _is_image(path: Path) -> bool:
    """An image or a record. CBEFF is text, and may be named as a manifest is."""
    return not path.is_dir() and (path.suffix.lower() not in MANIFEST_SUFFIXES or is_record(path))


def _rows(
    path: Path,
    required: Sequence[str],
    measures: Sequence[str],
    grouped_by: str | None,
    subject: str | None = None,
) -> list[Row]:
    """The rows of a folder or a manifest."""
    if path.is_dir():
        samples = read_folder(path, subject)
        if grouped_by == "subject":
            require_subject_folders(path, samples)
        rows = [Row(sample) for sample in samples]
    else:
        rows = list(read_manifest(path, required, measures, grouped_by))
    if not rows:
        raise UnreadableInput(f"{path} holds no images")
    return rows
