"""Process timing and Markdown tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Cost(NamedTuple):
    """The resources that one process used."""

    seconds: float
    gigabytes: float  # Peak resident memory.
    cpu_seconds: float
    output: Any  # Its standard output, decoded, if that was JSON.

    def __str__(self) -> str:
        return f"{self.seconds:,.{1 + (self.seconds < 1)}f} s, {self.gigabytes:.2f} GB"


def measure_python(
    workspace_root: Path, *arguments: object, cold: bool = True, environment: Mapping[str, str] = {}
) -> Cost:
    """Time a new Python process, after emptying the cache if cold. A "seconds" key in its output overrides the time."""
    environment = {**os.environ, "LCMODELS_HOME": str(workspace_root), **environment}
    if cold:
        shutil.rmtree(workspace_root / "cache", ignore_errors=True)
    command, peak_bytes, start = [sys.executable, *map(str, arguments)], 0, time.perf_counter()
    before = os.times()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdout=out, stderr=log, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        out.seek(0)
        log.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read().decode()}")
        output = json.load(out) if out.read(1) == b"{" and not out.seek(0) else {}
    after = os.times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(output.get("seconds", seconds), peak_bytes / 2**30, cpu_seconds, output)


@contextmanager
def occupy_cores() -> Iterator[None]:
    """Keep every core busy with another process, for the duration of a with block."""
    with ExitStack() as stack:
        for _ in range(os.process_cpu_count() or 1):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def print_header(*cells: object) -> None:
    """Start a Markdown table."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(header: Sequence[object], rows: dict[str, list[Any]]) -> None:
    """Print a Markdown table whose first column holds the keys of rows."""
    print_header(*header)
    for name, cells in rows.items():
        print_row(name, *cells)
