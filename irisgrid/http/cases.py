"""A reviewer's calls: reading, settling and reopening cases."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, File
from pydantic import Field

from cluster.model.case import Case
from irisgrid.http.forms import Call, Form, Key, Limit
from irisgrid.http.guard import GuardedRoute, needs

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class NoteForm(Form):
    note: str = ""


class ResolveForm(NoteForm):
    """One of `merge_into`, `distinct` and `refuse`."""

    merge_into: str | None = None
    distinct: bool = False
    refuse: bool = False
    leave_out: list[int] = Field([], description="Captures to erase, and not to take over.")
    force: bool = Field(
        False, description="Take over captures that do not match the subject's eyes."
    )


@dataclass(frozen=True)
class CasePage:
    cases: list[Case]
    #: The `after` of the next page, if there is one.
    next: int | None


@router.get("/cases", **needs("cases"))
def cases(call: Call, after: int = 0, limit: Limit = 100, settled: bool = False) -> CasePage:
    """The open cases, or the settled ones, oldest first."""
    found = list(call.gallery.cases(after, limit + 1, settled))
    return CasePage(found[:limit], found[limit - 1].case if found[limit:] else None)


@router.get("/cases/{case}", **needs("cases"))
def show_case(call: Call, case: int) -> Case:
    return call.gallery.case(case)


@router.post("/cases/{case}", **needs("resolve"))
def resolve(call: Call, case: int, form: Annotated[ResolveForm, File()], key: Key = None) -> Case:
    """Settle a case. If it has been settled in another way, or has changed, the answer is 409."""
    return call.once(key, "resolve", case, form).resolve(case, **form.model_dump())


@router.post("/cases/{case}/reopen", **needs("resolve"))
def reopen(call: Call, case: int, form: Annotated[NoteForm, File()], key: Key = None) -> Case:
    """Undo a merge, or a decision of distinct. The answer is the new case that asks again."""
    return call.once(key, "reopen", case, form).reopen(case, form.note)
