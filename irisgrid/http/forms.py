"""What requests carry, and what each handler is given to work with."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, Header, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError
from starlette import datastructures

from cluster.engine import Engine
from cluster.fairness import FairPool
from cluster.model.answers import SubjectRecord
from cluster.model.names import check_name
from cluster.registry.browsing import MAX_PAGE
from cluster.remote.queue.jobs import Jobs
from irisgrid.gallery.gallery import Gallery
from irisgrid.gallery.searches import search_options
from irisgrid.inputs.extractor import Extracted, Extractor
from irisgrid.inputs.samples import Probe, Sample
from scheduler.options import SearchOptions
from workers.errors import InvalidRequest
from workers.label import Eye
from workers.reading.limits import MAX_BURST

#: The fields that may be given more than once. Of any other, all values but one would be lost.
LISTS = {"image", "eye", "exclude", "among", "subjects", "leave_out"}

Result = TypeVar("Result")
_MEASUREMENTS = TypeAdapter(dict[str, FiniteFloat | None])


class Form(BaseModel):
    # A misspelt option would otherwise change the answer in silence.
    model_config = ConfigDict(extra="forbid")


class Images(Form):
    image: list[UploadFile] = Field(
        min_length=1,
        max_length=MAX_BURST,
        description="Images, clips, or ISO, CBEFF or ANSI/NIST records.",
    )
    measurements: str = Field("{}", description='A JSON object, such as {"birth_year": 1970}.')

    def samples(self, eyes: Sequence[Eye | None] = ()) -> tuple[Sample, ...]:
        """`eyes` has a label for each file, or one for all, or none."""
        if len(eyes) not in (0, 1, len(self.image)):
            raise InvalidRequest("give one `eye` for each `image`, in the same order")
        labels = eyes if len(eyes) > 1 else [eyes[0] if eyes else None] * len(self.image)
        try:
            given = _MEASUREMENTS.validate_json(self.measurements)
        except ValidationError:
            raise InvalidRequest("measurements must be a JSON object of numbers") from None
        known = {name: value for name, value in given.items() if value is not None}
        return tuple(sample_of(*pair, known) for pair in zip(self.image, labels, strict=True))


class LabelledForm(Images):
    """One subject's images."""

    subject: str
    eye: list[Eye | Literal[""]] = Field([], description="One for each image, or one for all.")

    def labelled(self) -> list[Sample]:
        check_name(self.subject)
        given = self.samples([eye or None for eye in self.eye])
        return [replace(sample, subject=self.subject) for sample in given]


class EnrolForm(LabelledForm):
    force: bool = Field(False, description="Add images that do not match the subject's eyes.")
    allow_erased: bool = Field(False, description="Also enrol someone who was erased.")


class SearchForm(Images):
    all: bool = Field(False, description="Every matching subject, and not only the first.")
    fpir: float | None = Field(None, gt=0, lt=1, description="At most the policy's.")
    shortlist: Annotated[int, Field(gt=0, lt=2**31)] | Literal["all"] | None = None
    exclude: list[str] = []
    among: list[str] = Field([], description="Search these subjects alone.")
    any_rotation: bool = False
    upright: bool = Field(False, description="Do not try it mirrored, or at other turns.")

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
    #: The digest of the caller's token.
    token: bytes
    rights: Sequence[str]
    #: It acts on the caller's behalf.
    gallery: Gallery
    jobs: Jobs
    #: It does not wait in the queue.
    engine: Engine

    def in_turn(self, work: Callable[[], Result]) -> Result:
        """Do heavy work within the caller's share of this machine's cores."""
        return self.engine.resources.cores.submit(self.caller, work).result()

    def once(self, key: str | None, *content: Any) -> Gallery:
        """The gallery for one write, which is not done again if the key is repeated."""
        once = {"id": request} if (request := self.request_id(key, *content)) else {}
        return Gallery(
            self.gallery.connection.sending(caller=self.caller, token=self.token, **once)
        )

    def visible(self, record: SubjectRecord) -> SubjectRecord:
        """As much of it as the caller's rights allow."""
        return record if "cases" in self.rights else replace(record, cases=())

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


class _ExtractorInTurn(Extractor):
    def __init__(self, shared: Extractor, cores: FairPool, caller: str) -> None:
        self._shared, self._submit = shared, partial(cores.submit, caller)

    def __call__(self, sample: Sample) -> list[Extracted]:
        return self._submit(partial(self._shared, sample)).result()


async def _context(request: Request) -> Context:
    form = await request.form() if request.method == "POST" else datastructures.FormData()
    given = Counter(name for name, _ in (*form.multi_items(), *request.query_params.multi_items()))
    if repeated := [name for name, count in given.items() if count > 1 and name not in LISTS]:
        raise InvalidRequest(f"{repeated[0]!r:.60} is given more than once")
    state, caller, token = request.app.state, request.state.caller, request.state.token
    shared, engine = state.gallery.connection, state.server.engine
    extractor = _ExtractorInTurn(shared.extractor, engine.resources.cores, caller)
    gallery = Gallery(replace(shared, extractor=extractor).sending(caller=caller, token=token))
    return Context(caller, token, request.state.rights, gallery, state.jobs, engine)


#: One less than a page, so that a look at the next line tells whether there is one.
Limit = Annotated[int, Query(gt=0, lt=MAX_PAGE)]
Call = Annotated[Context, Depends(_context)]
Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat with the same key is not done twice."),
]
