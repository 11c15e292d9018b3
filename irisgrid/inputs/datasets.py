"""The public iris data sets, read as their publishers lay them out.

A layout gives labels and nothing else: every set is extracted and matched in the same way.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from irisgrid.inputs.folders import readable_files
from irisgrid.inputs.samples import Sample
from irisgrid.inputs.sources import Source, read_samples
from workers.label import EYES, Eye

#: The path of an image within each set. The groups that begin with `subject` make up its subject.
LAYOUTS = {
    # In CASIA's set of twins, a folder holds a family, with eyes 1L, 1R, 2L and 2R.
    "CASIA 3 and 4": r"(?P<subject>\d+)/(?P<subject_twin>[12])?(?P<eye>[LR])/S\d{4}[LR]\d\d\.\w+",
    "CASIA 2": r"(?P<subject>\d{4})/(?P=subject)_\d{3}\.\w+",
    "CASIA 1": r"(?P<subject>\d+)/([12]/)?0*(?P=subject)_[12]_\d\.\w+",
    "IITD": r"(?P<subject>\d{3})/\d\d_(?P<eye>[LR])\.bmp",
    "MMU 1": r"(?P<subject>\d+)/(?P<eye>left|right)/\w+\.bmp",
    "MMU 2": r"(?P<subject>\d{2,3})(?P<eye>0[12])0[1-5]\.bmp",
    "MMU 2 in folders": r"(?P<subject>\d+)/0?(?P=subject)(?P<eye>0[12])0[1-5]\.bmp",
}
_EYES: dict[str, Eye] = {**EYES, "01": "left", "02": "right"}
#: IITD comes with its publisher's own unwrapped strips, which are not pictures of eyes.
_UNWRAPPED = re.compile(r"Normalized_Images/\d{3}_\d+\.bmp")


def read_dataset(source: Source) -> list[Sample]:
    """Like `read_samples`, but it also knows the CASIA, IITD and MMU sets by their files' names.

    The set may lie within further folders, as it does when an archive is unpacked.
    """
    root = Path(source)
    paths = readable_files(root) if root.is_dir() else []
    if paths := [path for path in paths if not _is_unwrapped(path)]:
        top = Path(os.path.commonpath([path.parent for path in paths]))
        for layout in LAYOUTS.values():
            labels = {p: re.fullmatch(layout, p.relative_to(top).as_posix()) for p in paths}
            # A stray picture, such as a figure of the publisher's, does not hide the layout.
            if 2 * sum(map(bool, labels.values())) > len(labels):
                return [
                    _relabelled(sample, labels[path])
                    for sample in read_samples(top)
                    if (path := Path(sample.name)) in labels
                ]
    return read_samples(source)


def _is_unwrapped(path: Path) -> bool:
    return bool(_UNWRAPPED.fullmatch("/".join(path.parts[-2:])))


def _relabelled(sample: Sample, label: re.Match[str] | None) -> Sample:
    if not label:
        return sample
    parts = {name: text for name, text in label.groupdict().items() if text}
    subject = "-".join(text for name, text in parts.items() if name.startswith("subject"))
    # An image with no subject's folder was at fault only for that.
    problem = sample.problem if sample.subject else None
    eye = _EYES.get(parts.get("eye", "").lower())
    return replace(sample, subject=subject, eye=eye, problem=problem)
