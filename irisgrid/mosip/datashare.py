"""Fetching from MOSIP's data share, with a token from its authentication manager."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from irisgrid.mosip.protocol import Failure, Reason, timestamp
from workers.errors import IrisgridError
from workers.reading.limits import MAX_XML_BYTES

LOGIN_PATH = "/v1/authmanager/authenticate/clientidsecretkey"
#: Encrypted data comes in base64.
MAX_BYTES = 2 * MAX_XML_BYTES
SECONDS = 30
TOKEN_EXPIRED = "KER-ATH-401"
#: The data is empty, used up, or not found.
URL_EXPIRED = {"DAT-SER-003", "DAT-SER-006", "DAT-SER-008"}
_HTTP_ERRORS = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)


@dataclass(frozen=True)
class Login:
    origin: str
    app_id: str
    client_id: str
    secret: str = field(repr=False)


class DataShare:
    """A request's URL is fetched only from one of `origins`, and no redirect is followed."""

    def __init__(self, origins: Sequence[str], login: Login) -> None:
        self._origins, self._login = {_origin(httpx.URL(url)) for url in origins}, login
        self._http = httpx.Client(timeout=SECONDS, headers={"Accept-Encoding": "identity"})
        self._cookie, self._renewing = "", threading.Lock()

    def log_in(self) -> None:
        """Call this at the start, so that a bad login shows before the first insert."""
        try:
            self._token(stale="")
        except (Failure, *_HTTP_ERRORS) as error:
            login = self._login
            raise IrisgridError(
                f"cannot log in to MOSIP as {login.client_id} with the app id {login.app_id} "
                f"({error}): check --login, --client-id, --app-id and the secret"
            ) from None

    def fetch(self, url: str) -> bytes:
        try:
            if _origin(parsed := httpx.URL(url)) not in self._origins or parsed.userinfo:
                raise Failure(Reason.FETCH_FAILED, "the URL is not on a configured data share")
            cookie = self._token(stale="")
            status, body, errors = self._get(parsed, cookie)
            if status == httpx.codes.UNAUTHORIZED or TOKEN_EXPIRED in errors:
                status, body, errors = self._get(parsed, self._token(stale=cookie))
        except _HTTP_ERRORS as error:
            # The error's own text could quote the URL, which is a key to someone's biometrics.
            raise Failure(Reason.FETCH_FAILED, type(error).__name__) from None
        if errors or status != httpx.codes.OK:
            reason = Reason.URL_EXPIRED if errors & URL_EXPIRED else Reason.FETCH_FAILED
            raise Failure(reason, f"the data share answered {status} {sorted(errors)}")
        return body

    def _get(self, url: httpx.URL, cookie: str) -> tuple[int, bytes, set[str]]:
        body, deadline = bytearray(), time.monotonic() + SECONDS
        with self._http.stream("GET", url, headers={"Cookie": cookie}) as response:
            for part in response.iter_raw():
                body += part
                if len(body) > MAX_BYTES or time.monotonic() > deadline:
                    raise Failure(Reason.FETCH_FAILED, "the data is too large or too slow")
        return response.status_code, bytes(body), _error_codes(bytes(body))

    def _token(self, stale: str) -> str:
        """Of the threads that find a token expired, only the first logs in."""
        with self._renewing:
            if self._cookie == stale:
                login = self._login
                fields = {"appId": login.app_id, "clientId": login.client_id}
                request = {
                    "requesttime": timestamp(),
                    "request": {**fields, "secretKey": login.secret},
                }
                response = self._http.post(login.origin.rstrip("/") + LOGIN_PATH, json=request)
                self._http.cookies.clear()
                cookies = [
                    line.partition(";")[0] for line in response.headers.get_list("set-cookie")
                ]
                errors = _error_codes(response.content)
                if errors or not (cookies and response.is_success):
                    raise Failure(
                        Reason.FETCH_FAILED, f"login: {response.status_code} {sorted(errors)}"
                    )
                self._cookie = "; ".join(cookies)
            return self._cookie


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _error_codes(body: bytes) -> set[str]:
    """MOSIP sends errors as JSON, with the status 200."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        if body.lstrip().startswith(b"{"):
            return {str(error["errorCode"]) for error in json.loads(body)["errors"]}
    return set()
