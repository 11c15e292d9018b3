"""Replaying the ABIS cases of MOSIP's compliance toolkit."""

import json
import zipfile

import jsonschema

from tests.irisgrid.mosip.stand_in import encrypt, errors, identify, message, new_key

#: What a case's `invalidRequestAttribute` puts in the request. Any other is left out of it.
SPOILT = {
    "newUnknownValue": {"newUnknownValue": "unknown"},
    "version": {"version": "100"},
    "invalidId": {"id": "mosip.abis.unknown"},
    "invalidRequestTime": {"requesttime": "01/01/2027 10:00"},
    "invalidReferenceURL": {"referenceURL": "not a URL"},
}


def active_cases(toolkit):
    return [c for c in json.loads((toolkit / "cases.json").read_text()) if not c.get("inactive")]


def replay(platform, toolkit, case):
    """Run one case, assert what it expects, and delete what it enrolled."""
    attributes, inserts = case["otherAttributes"], _inserts(platform, toolkit, case)
    steps = [(request, 0) for request in inserts]
    if "identify" in case["methodName"]:
        reference, among = attributes["identifyReferenceId"], attributes.get("identifyGalleryIds")
        steps.append((identify(reference, among), -1))
    steps[-1] = (
        _spoil(platform, steps[-1][0], attributes.get("invalidRequestAttribute")),
        steps[-1][1],
    )
    logins, replies = platform.share.logins, []
    for request, method in steps:
        validate(toolkit, request, case["requestSchema"][method])
        platform.send(request)
    for request, _ in steps:
        replies.append(platform.reply(request["requestId"]))
        assert replies[-1]["id"] == request["id"]
    for reply in replies[:-1]:
        validate(toolkit, reply, "InsertResponseSchema")
    validate(toolkit, replies[-1], case["responseSchema"][-1])
    assert replies[-1].get("failureReason") == attributes.get("expectedFailureReason")
    assert replies[-1].get("candidateList", {}).get("count") == attributes.get(
        "expectedDuplicateCount"
    )
    assert platform.share.logins <= max(logins, 1)
    for request in inserts:
        platform.ask(message("delete", referenceId=request["referenceId"]))


def _inserts(platform, toolkit, case):
    name, attributes = case["testId"], case["otherAttributes"]
    requests = []
    with zipfile.ZipFile(toolkit / "iris-data.zip") as archive:
        for number in range(1, int(attributes.get("insertCount", 0)) + 1):
            suffix = number if attributes["bulkInsert"] else ""
            reference = attributes.get("insertReferenceId", f"{name}_{suffix}".rstrip("_"))
            requests.append(
                platform.insert(reference, archive.read(f"ABIS/{name}/cbeff{suffix}.xml"))
            )
    return requests


def _spoil(platform, request, attribute):
    data = {
        "incorrectReferenceURL": lambda: errors("DAT-SER-004"),
        "expireDataShareUrl": lambda: errors("DAT-SER-006"),
        "incorrectPartnerId": lambda: encrypt(b"<BIR/>", new_key()),
    }
    if attribute in data:
        return request | {"referenceURL": platform.share.put(data[attribute])}
    kept = {name: value for name, value in request.items() if name != attribute}
    return kept | SPOILT.get(attribute, {})


def validate(toolkit, document, schema):
    jsonschema.validate(document, json.loads((toolkit / "schemas" / f"{schema}.json").read_text()))
