"""What the store's tests share."""

import lzma
import subprocess
from pathlib import Path

from click.testing import CliRunner

from irisgrid.cli import main
from tests.support import ROOT, run_sql

FIXTURES = ROOT / "tests/fixtures"
KEY_FILE = "IRISGRID_GALLERY_KEY_FILE"
PAGE = 4096


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def succeed(*words):
    result = run(*words)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def unpack(fixture, folder):
    """Lay out a gallery that an earlier release wrote, such as `format_2/plain`."""
    folder.mkdir(exist_ok=True)
    packed = (FIXTURES / f"{fixture}.sqlite.xz").read_bytes()
    (folder / "gallery.sqlite").write_bytes(lzma.decompress(packed))
    return folder


def is_postgres(location):
    return "://" in str(location)


def tables_of(location):
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if is_postgres(location):
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    return {name for (name,) in run_sql(location, query)}


def files_of(location, with_server_log=True):
    """Another process reads, since closing a file drops all of this one's locks on it."""
    folders = [Path(location)]
    if is_postgres(location):
        own = "SELECT oid FROM pg_database WHERE datname = current_database()"
        ((number,),) = run_sql(location, "CHECKPOINT", own)
        ((data,),) = run_sql(location, "SHOW data_directory")
        folders = [Path(data) / "base" / str(number), *[Path(data) / "pg_wal"] * with_server_log]
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *paths], capture_output=True).stdout


def zero_page(folder, holding):
    """Wipe the first page of a closed SQLite gallery that holds these bytes."""
    file = bytearray((folder / "gallery.sqlite").read_bytes())
    start = file.index(holding) // PAGE * PAGE
    file[start : start + PAGE] = bytes(PAGE)
    (folder / "gallery.sqlite").write_bytes(file)
