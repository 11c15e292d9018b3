"""Every request that may come through the queue."""

from typing import Any

from cluster.registry import (
    administering,
    auditing,
    browsing,
    correcting,
    deduping,
    erasing,
    moving,
    packets,
)
from cluster.registry.authenticating import Authenticate
from cluster.registry.enrolling import Enrol
from cluster.registry.identifying import Identify, TurnAway
from cluster.registry.registering import Register
from cluster.registry.reopening import Reopen
from cluster.registry.settling import Resolve
from cluster.request import Request

_ALL: tuple[type[Request[Any]], ...] = (
    *(Enrol, Register, Authenticate, Identify, TurnAway, Resolve, Reopen),
    *(deduping.Dedupe, deduping.OpenCases, erasing.Delete, erasing.Forget),
    *(correcting.DeleteCapture, correcting.ReplaceCapture, correcting.MoveCapture),
    *(correcting.Relabel, correcting.Remeasure, correcting.Rename),
    *(browsing.List, browsing.ToRecapture, browsing.Show, browsing.Fetch),
    *(browsing.Cases, browsing.ShowCase, browsing.FetchApplicant),
    *(auditing.Audit, auditing.Events, moving.Export, moving.Import),
    *(administering.Describe, administering.Check, administering.DropMeasure),
    *(administering.ShowPolicy, administering.SetPolicy),
    *(administering.IssueToken, administering.RevokeToken, administering.ListTokens),
    *(packets.Lookup, packets.NoteUnchecked, packets.DecideUnchecked, packets.ForgetUnchecked),
    *(packets.FindUnchecked, packets.ListUnchecked),
)
KINDS = {request.kind(): request for request in _ALL}
