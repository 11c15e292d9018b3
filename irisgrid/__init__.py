"""irisgrid: whose eye is this?

with irisgrid.open("gallery") as gallery:
    gallery.enroll("ada", "ada.png")
    print(gallery.identify("unknown.png").candidates)
"""

import importlib
from typing import TYPE_CHECKING, Any

from irisgrid.shadowing import refuse_shadowed_packages

refuse_shadowed_packages()

if TYPE_CHECKING:
    from cluster.answers import Checkup as Checkup
    from cluster.answers import Duplicate as Duplicate
    from cluster.answers import Status as Status
    from cluster.errors import AlreadySettled as AlreadySettled
    from cluster.errors import UnknownCase as UnknownCase
    from cluster.registry.answers import Authentication as Authentication
    from cluster.registry.answers import Case as Case
    from cluster.registry.answers import Copied as Copied
    from cluster.registry.answers import Forgotten as Forgotten
    from cluster.registry.answers import ListedSubject as ListedSubject
    from cluster.registry.answers import Registration as Registration
    from cluster.registry.answers import SubjectRecord as SubjectRecord
    from irisgrid.gallery import Gallery as Gallery
    from irisgrid.gallery import open as open
    from irisgrid.inputs.extraction import extract as extract
    from irisgrid.inputs.samples import Probe as Probe
    from irisgrid.inputs.samples import Sample as Sample
    from irisgrid.inputs.sources import read_probes as read_probes
    from irisgrid.inputs.sources import read_samples as read_samples
    from irisgrid.matching import Comparison as Comparison
    from irisgrid.matching import compare as compare
    from irisgrid.results import Enrolment as Enrolment
    from irisgrid.results import Identification as Identification
    from scheduler.results import Match as Match
    from workers.errors import Busy as Busy
    from workers.errors import Cancelled as Cancelled
    from workers.errors import ClusterError as ClusterError
    from workers.errors import DamagedGallery as DamagedGallery
    from workers.errors import GalleryError as GalleryError
    from workers.errors import InvalidRequest as InvalidRequest
    from workers.errors import IrisgridError as IrisgridError
    from workers.errors import RejectedImage as RejectedImage
    from workers.errors import TimedOut as TimedOut
    from workers.errors import UnknownSubject as UnknownSubject
    from workers.errors import UnreadableInput as UnreadableInput
    from workers.errors import WrongKey as WrongKey
    from workers.oracles.settings import PaperOracle as PaperOracle
    from workers.template import Template as Template

# Names load on first use, so that `irisgrid --help` does not wait for numba.
_MODULES = {
    "cluster.answers": "Checkup Duplicate Status",
    "cluster.errors": "AlreadySettled UnknownCase",
    "cluster.registry.answers": "Authentication Case Copied Forgotten ListedSubject Registration "
    "SubjectRecord",
    "irisgrid.inputs.extraction": "extract",
    "irisgrid.gallery": "Gallery open",
    "irisgrid.matching": "Comparison compare",
    "irisgrid.results": "Enrolment Identification",
    "irisgrid.inputs.samples": "Probe Sample",
    "irisgrid.inputs.sources": "read_probes read_samples",
    "scheduler.results": "Match",
    "workers.errors": "Busy Cancelled ClusterError DamagedGallery GalleryError InvalidRequest "
    "IrisgridError RejectedImage TimedOut UnknownSubject UnreadableInput WrongKey",
    "workers.oracles.settings": "PaperOracle",
    "workers.template": "Template",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irisgrid' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
