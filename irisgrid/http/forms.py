"""What requests carry, and what each handler is given to work with."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError
from starlette import datastructures

from cluster.remote.queue.jobs import Jobs
from cluster.requests import Status
from irisgrid.gallery import Gallery
from irisgrid.inputs.samples import Probe, Sample
from irisgrid.searching import search_options
from scheduler.options import DEFAULT_FPIR, SearchOptions
from workers.errors import InvalidRequest
from workers.eyes import Eye
from workers.reading.limits import MAX_IMAGES

_MEASUREMENTS = TypeAdapter(dict[str, FiniteFloat | None])


class Form(BaseModel):
    # A misspelt option would otherwise change the answer in silence.
    model_config = ConfigDict(extra="forbid")


class Images(Form):
    image: list[UploadFile] = Field(
        min_length=1, max_length=MAX_IMAGES, description="Images, ISO records or CBEFF."
    )
    measurements: str = Field("{}", description='A JSON object, such as {"birth_year": 1970}.')

    def samples(self, eye: Eye | None = None) -> tuple[Sample, ...]:
        try:
            given = _MEASUREMENTS.validate_json(self.measurements)
        except ValidationError:
            raise InvalidRequest("measurements must be a JSON object of numbers") from None
        known = {name: value for name, value in given.items() if value is not None}
        return tuple(sample_of(file, eye, known) for file in self.image)


class EnrolForm(Images):
    subject: str
    eye: Eye | None = None


class SearchForm(Images):
    all: bool = Field(False, description="Every matching subject, and not only the first.")
    fpir: float = Field(DEFAULT_FPIR, gt=0, lt=1)
    shortlist: Annotated[int, Field(gt=0, lt=2**31)] | Literal["all"] | None = None
    exclude: list[str] = []
    among: list[str] = Field([], description="Search these subjects alone.")
    any_rotation: bool = False

    def probe(self) -> Probe:
        samples = self.samples()
        return Probe(", ".join(sample.name for sample in samples), samples)

    def options(self) -> SearchOptions:
        options = self.model_dump(exclude=set(Images.model_fields))
        return search_options({**options, "among": self.among or None})


def sample_of(file: UploadFile, eye: Eye | None = None, known: Any = ()) -> Sample:
    """An upload's name is only ever a label, and never a path."""
    file.file.seek(0)
    return Sample(file.file.read(), None, eye, dict(known), file.filename or "")


@dataclass(frozen=True)
class Context:
    caller: str
    #: It acts on the caller's behalf.
    gallery: Gallery
    jobs: Jobs
    #: It does not wait in the queue.
    status: Callable[[], Status]

    def request_id(self, key: str | None, *content: Any) -> str | None:
        """The same id for the same caller, key and content, and None without a key."""
        if not key:
            return None
        request = _digest(self.caller, key, *content)
        self.jobs.reserve(_digest(self.caller, key), request)
        return request


def _digest(*parts: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, datastructures.UploadFile):
            return hashlib.sha256(sample_of(part).image).hexdigest()  # type: ignore[arg-type]
        return dict(part)

    return hashlib.sha256(json.dumps(parts, default=plain).encode()).hexdigest()[:32]


async def _context(request: Request) -> Context:
    state, caller = request.app.state, request.state.caller
    return Context(caller, state.gallery.on_behalf_of(caller), state.jobs, state.server.status)


Call = Annotated[Context, Depends(_context)]
Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat with the same key is not done twice."),
]
