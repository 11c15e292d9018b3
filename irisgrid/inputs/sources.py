"""Sources of images: single files, folders of subjects, and manifests."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from irisgrid.inputs.manifest import Row, read_manifest
from irisgrid.inputs.samples import Probe, Sample
from workers.errors import UnreadableInput
from workers.eyes import EYES
from workers.reading.pictures import is_record

Source = str | os.PathLike[str]

IMAGE_SUFFIXES = {".bmp", ".j2k", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
MANIFEST_SUFFIXES = {".csv", ".tsv"}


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
    columns = [*required, *([] if subject else ["subject"])]
    samples = [row.sample for row in _rows(sources, columns, measures)]
    if subject:
        return [replace(sample, subject=subject) for sample in samples]
    stems = Counter(path.stem for path in set(map(Path, sources)) if _is_image(path))
    alike = {str(path) for path in map(Path, sources) if _is_image(path) and stems[path.stem] > 1}
    return [_require_subject(sample, sample.name in alike) for sample in samples]


def read_probes(*sources: Source, measures: Sequence[str] = ()) -> list[Probe]:
    """Searches, in order: one an image, but one for a manifest's rows that share a `probe`."""
    probes: list[Probe] = []
    for source in sources:
        groups: dict[str | int, list[Sample]] = {}
        for index, row in enumerate(_rows([source], [], measures)):
            groups.setdefault(row.probe or index, []).append(row.sample)
        for key, samples in groups.items():
            probes.append(Probe(key if isinstance(key, str) else samples[0].name, tuple(samples)))
    return probes


def _require_subject(sample: Sample, ambiguous: bool) -> Sample:
    if ambiguous:
        problem = "another file has the same name, so the name is no subject: use --subject"
    elif not sample.subject:
        problem = "it has no subject: put it in a folder or a manifest row that names one"
    else:
        return sample
    return replace(sample, problem=sample.problem or problem)


def _is_image(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() not in MANIFEST_SUFFIXES


def _rows(sources: Sequence[Source], required: list[str], measures: Sequence[str]) -> Iterator[Row]:
    for path in map(Path, sources):
        if _is_image(path):
            yield Row(Sample(path, path.stem, name=str(path)), "")
            continue
        rows = list(_walk(path) if path.is_dir() else read_manifest(path, required, measures))
        if not rows:
            raise UnreadableInput(f"{path} holds no images")
        yield from rows


def _walk(root: Path) -> Iterator[Row]:
    """`subject/**/image`, passing over hidden files and those of other kinds."""

    def unreadable(error: OSError) -> None:
        raise UnreadableInput(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if _worth_entering(here / name))
        parts = here.relative_to(root).parts
        eye = next((EYES[part.lower()] for part in parts[1:] if part.lower() in EYES), None)
        for path in (here / name for name in sorted(files) if not name.startswith(".")):
            if path.suffix.lower() in IMAGE_SUFFIXES or is_record(path):
                yield Row(Sample(path, parts[0] if parts else None, eye, name=str(path)), "")


def _worth_entering(folder: Path) -> bool:
    loops = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (folder.name.startswith(".") or folder.name == "__MACOSX" or loops)
