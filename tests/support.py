"""Synthetic inputs, and what tests need of the machine."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import psycopg
import pytest
from PIL import Image

import irisgrid
from workers.pose import Pose
from workers.strip import SHAPE
from workers.synthetic import Capture, render_eye

ROOT = Path(__file__).parent.parent
IRISGRID = str(Path(sys.executable).with_name("irisgrid"))


def need(*programs):
    """Skip on a user's machine, and fail in CI."""
    if missing := [
        program
        for program in programs
        if not (shutil.which(program) or (program[0] == "/" and Path(program).exists()))
    ]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


def until(condition, seconds=60):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def shared(name):
    """Third-party samples lie beside the checkout, or nowhere."""
    path = Path(os.environ.get("IRISGRID_SAMPLES", ROOT.parent / "shared" / "samples")) / name
    if not path.exists():
        pytest.skip(f"needs the third-party sample {name}")
    return path


@cache
def eye(identity, visit=0):
    return render_eye(identity, Capture.random(100 * identity + visit))


@cache
def template(identity, visit=0):
    return irisgrid.extract(eye(identity, visit))


def save_eye(path, identity, visit=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(eye(identity, visit)).save(path)
    return path


def turned(image, degrees):
    height, width = image.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(image, turn, (width, height))


def _texture(*seed):
    noise = np.random.default_rng(seed).standard_normal(SHAPE, np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 2.5, sigmaY=1.5)
    return smooth / smooth.std()


@cache
def quick_template(identity, visit=0, noise=0.5):
    """A template without an image: the identity's texture under the visit's noise."""
    texture = _texture(identity) + noise * _texture(identity, visit + 1)
    strip = (128 + 32 * texture / texture.std()).clip(1, 255).astype(np.uint8)
    digest = np.random.default_rng([identity, visit]).bytes(16)
    return irisgrid.Template(strip.tobytes(), digest, pose=Pose("upright"))


def patterned_template(identity, visit=0):
    """From a camera that lays one faint pattern over all its pictures."""
    own = quick_template(identity, visit)
    strip = (own.strip + 10 * _texture(10**9)).clip(1, 255).astype(np.uint8)
    return irisgrid.Template(strip.tobytes(), own.digest, pose=own.pose)


def masked_strip(seed):
    """A read-only strip with a lid and some spots masked, and a flat patch."""
    random = np.random.default_rng(seed)
    strip = quick_template(seed).strip.copy()
    strip[random.integers(56) :, : random.integers(120)] = 0
    strip[random.random(SHAPE) < 0.01] = 0
    strip[10:40, 300:350] = 200
    strip.flags.writeable = False
    return strip


def audit_of(location):
    with irisgrid.open(location) as gallery:
        return list(gallery.events())


def subjects(result):
    return [match.subject for match in result.candidates]


def problem(response):
    """The status and code of an HTTP error."""
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]


def eyes_of(person, visit=0):
    """Quick templates of a left and a right eye."""
    return quick_template(5000 + 2 * person, visit), quick_template(5001 + 2 * person, visit)


def register(gallery, name, person, visit=0, **options):
    return gallery.register(name, *eyes_of(person, visit), eyes=("left", "right"), **options)


def run_sql(location, *statements):
    """Go behind the store's back, and return the last statement's rows."""
    if "://" in str(location):
        connection = psycopg.connect(location, autocommit=True)
    else:
        connection = sqlite3.connect(Path(location) / "gallery.sqlite", isolation_level=None)
    with closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def served(directory, *options, command=(IRISGRID,), **popen):
    """Run `irisgrid serve`, and yield the process and its queue's URL."""
    arguments = [*command, "serve", str(directory), *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            word, url = process.stdout.readline().split()
            assert word == "ready"
            yield process, url
        finally:
            process.terminate()
            process.wait(60)
