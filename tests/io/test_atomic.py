"""A save that keeps a backup never leaves its path without a complete file."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lcmodels.cli.files import write_output
from lcmodels.exceptions import InputError


@pytest.fixture
def path(tmp_path):
    (directory := tmp_path / "output").mkdir()
    (path := directory / "mine.lcm").write_bytes(b"old")
    return path


def raise_os_error(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_successful_save_keeps_backup(path, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", raise_os_error)
    write_output(path, b"new", keep_backup=True)
    contents = {file.name: file.read_bytes() for file in path.parent.iterdir()}
    assert contents == {"mine.lcm": b"new", "mine (2).lcm": b"old"}


@pytest.mark.parametrize(("owner", "function_name"), [(os, "fsync"), (Path, "replace")])
def test_failed_save_leaves_existing_file(path, monkeypatch, owner, function_name):
    monkeypatch.setattr(owner, function_name, raise_os_error)
    with pytest.raises(InputError, match="No space left"):
        write_output(path, b"new", keep_backup=True)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("function_name", ["os.fsync", "Path.replace"])
def test_killed_save_leaves_existing_file(path, function_name):
    code = f"""
import os
from pathlib import Path
from lcmodels.cli.files import write_output
{function_name} = lambda *arguments: os._exit(9)
write_output(Path({str(path)!r}), b"new", keep_backup=True)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    assert path.read_bytes() == b"old"
