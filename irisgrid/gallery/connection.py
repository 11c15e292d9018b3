"""What all of a gallery's methods stand on: where it is, and on whose behalf it is asked."""

import copy
import os
from dataclasses import replace
from typing import Any, Self

from cluster.control import RequestControl
from cluster.defaults import DEFAULT_TIMEOUT
from cluster.model.records import Record
from cluster.requests import Answer, Request
from irisgrid.gallery.location import Location
from irisgrid.inputs.extraction import Extracted, Extractor
from irisgrid.inputs.samples import Sample, as_numbers
from workers.cores import core_count
from workers.template.template import Template

#: Requests kept under way in a cluster, so that they can share its calls.
QUEUED = 30


class GalleryHandle:
    def __init__(self, location: str | os.PathLike[str], timeout: float = DEFAULT_TIMEOUT) -> None:
        self.location, self.extractor = Location(location, timeout), Extractor()
        self._envelope: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.location.close()

    def exists(self) -> bool:
        """False until something has been enrolled there."""
        return self.location.exists()

    def on_behalf_of(self, caller: str, request_id: str | None = None) -> Self:
        """The same gallery, with `caller` in the audit record.

        With a `request_id`, use it for one call that writes, which a repeat will not redo.
        """
        return self.with_envelope(caller=caller, **({"id": request_id} if request_id else {}))

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer:
        backend = self.location.backend(create=request.creates)
        return backend.run(
            replace(request, **self._envelope) if self._envelope else request, control
        )

    def with_envelope(self, **fields: Any) -> Self:
        """The same gallery, with these fields of `Request` set on all that it sends."""
        view = copy.copy(self)
        view._envelope = fields
        return view

    def for_write(self, number: int) -> Self:
        """For one of the several writes of a call, counted from 0. Each needs an id of its own."""
        given = self._envelope.get("id") if number else None
        own = {"id": f"{given[:240]}#{number}"} if given else {}
        return self.with_envelope(**self._envelope | own)

    @property
    def searches_at_once(self) -> int:
        return core_count() + (QUEUED if self.location.is_queue else 1)


def record_of(sample: Sample, one: Extracted, template: Template) -> Record:
    """One of a sample's pictures, ready to be stored."""
    path = os.fspath(sample.image) if isinstance(sample.image, str | os.PathLike) else ""
    source = ("" if sample.name else path) + one.name
    return Record(sample.subject or "", template, one.eye, as_numbers(sample.measurements), source)
