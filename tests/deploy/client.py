"""What a user does with a deployment, following the manual."""

import json
import re
import shlex

from tests.support import ROOT, save_eye


def manuals_exec(program):
    """The command that the manual has `docker` or `kubectl` run in a container."""
    text = (ROOT / "docs" / "deployment.md").read_text().replace("\\\n", "")
    return shlex.split(re.search(f"^{program} .*exec .*(sh -c .*)", text, re.MULTILINE)[1])


class Client:
    def __init__(self, network, origin, token):
        self._network, self._origin, self._token = network, origin, token.strip()

    def get(self, path, *options):
        header = f"Authorization: Bearer {self._token}"
        return self._network.curl(self._origin + path, "-H", header, *options)

    def enrol_and_find(self, subject):
        """Enrol one capture of an eye, and return the subjects that another capture finds."""
        first, second = (save_eye(self._network.folder / f"{n}.png", 0, n) for n in (0, 1))
        assert self.get("/v1/subjects", "-F", f"subject={subject}", "-F", f"image=@{first}")
        found = json.loads(self.get("/v1/identify", "-F", f"image=@{second}"))
        return [candidate["subject"] for candidate in found["candidates"]]
