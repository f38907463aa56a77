"""A full disk and Ctrl-C end a command with an exit status, never with a traceback."""

import signal
import subprocess
import sys

import pytest

from lcmodels.cli import commands, main


@pytest.mark.slow
@pytest.mark.parametrize("max_bytes", [4_000, 40_000])
def test_full_disk_while_writing_excel_exits_with_2(listing_file, tmp_path, max_bytes):
    script = (
        f"import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({max_bytes}, {max_bytes}));"
        "from lcmodels.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", script, "rank", listing_file, "--out", tmp_path / "ranked.xlsx"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, "Traceback" in process.stderr) == (2, False), process.stderr
    assert "Free some disk space" in process.stderr
    assert not (tmp_path / "ranked.xlsx").exists()


def test_interrupt_wrapped_in_import_error_exits_with_130(monkeypatch):
    def fail_import(_):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("the C extension failed to load") from None

    monkeypatch.setattr(commands, "run_inspect", fail_import)
    assert main(["inspect", "loans.csv"]) == 130
