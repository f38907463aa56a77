"""A runner for background jobs. Each runs in a child process that exits with its parent, and has a state directory.

The server that started a job holds the job's lock file until the final status is written, so every server on the
workspace sees the same state.
"""

import hashlib
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_atomic
from lcmodels.progress import ProgressCallback
from lcmodels.workspace.paths import (
    create_lock,
    ensure_workspace_directory,
    get_workspace_root,
    list_files,
    remove_path,
)

_MAX_JOB_COUNT = 30
_MUTEX_NAME = ".jobs.lock"  # Serializes starting jobs and probing their locks.
_POLL_INTERVAL_SECONDS = 0.05
_PROGRESS_INTERVAL_SECONDS = 0.1
_CANCEL_TIMEOUT_SECONDS = 10
_SIGKILL_EXIT_CODE = -9
_child_processes: dict[Path, subprocess.Popen[bytes]] = {}  # By job directory; only those that this server started.


class JobRequest(Struct, tag=True, frozen=True):
    """The base class of a job's arguments and computation.

    A subclass's module is run as the child process, with the job's name as its argument. It must then call
    `Job.run_in_child`.
    """

    @property
    def title(self) -> str:
        """The job's label in the interface."""
        raise NotImplementedError

    @property
    def cache_key(self) -> object:
        """A value whose repr changes whenever the result could."""
        return self

    def run(self, progress: ProgressCallback) -> Any:
        """Compute the job's result, which msgspec must be able to encode."""
        raise NotImplementedError


class JobStatus(Struct):
    """A job's state, its progress from 0 to 1, and its result once it is done."""

    state: Literal["running", "done", "failed", "cancelled", "interrupted"] = "running"
    progress: float = 0.0
    message: str = "Starting"  # The current step, or why the job has no result.
    result: Any = None


class Job:
    """A handle on a job. Its name is a hash of its request, so a result is found again after a restart."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = get_workspace_root() / "jobs" / name

    @classmethod
    def from_request(cls, request: JobRequest) -> Job:
        """Return the job for request, whether or not it was ever started."""
        return cls(hashlib.sha256(repr(request.cache_key).encode()).hexdigest()[:16])

    @classmethod
    def start(cls, request: JobRequest) -> Job:
        """Start the job for request, unless it is running already, and return it."""
        job = cls.from_request(request)
        ensure_workspace_directory("jobs")
        with create_lock(get_workspace_root() / _MUTEX_NAME), ExitStack() as held_lock:
            if job._is_locked():
                return job
            for old_job in [job, *(other for other in _list_jobs()[_MAX_JOB_COUNT:] if not other._is_locked())]:
                remove_path(old_job.directory)
            (job.directory / "scratch").mkdir(parents=True)
            held_lock.enter_context(create_lock(job.directory / "lock"))
            job._write_file("request", request)
            job._write_file("status", JobStatus())
            process = job._spawn_child(type(request).__module__)
            threading.Thread(target=job._supervise_child, args=[process, held_lock.pop_all()], daemon=True).start()
        return job

    @property
    def process(self) -> subprocess.Popen[bytes] | None:
        """The child process, if this server started it."""
        return _child_processes.get(self.directory)

    @property
    def is_running(self) -> bool:
        """Whether any server on this workspace is running the job."""
        if not (self.directory / "lock").is_file():
            return False
        with create_lock(get_workspace_root() / _MUTEX_NAME):
            return self._is_locked()

    @property
    def status(self) -> JobStatus | None:
        """The latest status, or None if the job was never started."""
        is_running, status = self.is_running, self._read_file("status", JobStatus)
        if status is None or status.state != "running" or is_running:
            return status
        return JobStatus("interrupted", message="It stopped when the app did, and nothing was saved.")

    def read_request(self, request_type: Any) -> Any:
        """Decode the job's request as request_type, a JobRequest subclass or a union of them. None if that fails."""
        return self._read_file("request", request_type)

    def cancel(self) -> None:
        """Ask the server that runs the job to kill it, and wait until it has."""
        if self.is_running:
            self._write_file("cancel", True)
            deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS
            while self.is_running and time.monotonic() < deadline:
                time.sleep(_POLL_INTERVAL_SECONDS)

    def run_in_child(self, request_type: Any) -> None:
        """Run the job's request in this process, writing its progress and then its result to the status file."""
        next_report_time = 0.0

        def report_progress(fraction_done: float, step: str) -> None:
            nonlocal next_report_time
            if time.monotonic() >= next_report_time:
                next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
                with suppress(InputError):  # Windows cannot replace a file while it is being read.
                    self._write_file("status", JobStatus("running", float(fraction_done), step))

        def exit_with_parent() -> None:
            os.read(sys.stdin.fileno(), 1)  # Blocks until the parent exits and so closes the pipe.
            remove_path(self.directory / "scratch")
            os._exit(1)

        threading.Thread(target=exit_with_parent, daemon=True).start()
        try:
            result = self.read_request(request_type).run(report_progress)
            self._write_file("status", JobStatus("done", 1.0, "Done", result))
        except InputError as error:
            self._write_file("status", JobStatus("failed", message=str(error)))

    def _is_locked(self) -> bool:
        """Probe the job's lock. Hold the mutex: a probe takes the lock briefly, and would look like a running job."""
        if not (self.directory / "lock").is_file():
            return False
        try:
            with create_lock(self.directory / "lock").acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    def _spawn_child(self, module_name: str) -> subprocess.Popen[bytes]:
        # Give the child this process's import path, as lcmodels may be a checkout that was never installed.
        python_path = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
        with (self.directory / "log").open("wb") as log:
            _child_processes[self.directory] = process = subprocess.Popen(
                [sys.executable, "-P", "-m", module_name, self.name],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"PYTHONPATH": python_path, "TMPDIR": str(self.directory / "scratch")},
            )
        return process

    def _supervise_child(self, process: subprocess.Popen[bytes], held_lock: ExitStack) -> None:
        """Wait for the child to exit, write a final status if it wrote none, and release the job's lock."""
        with held_lock, process, suppress(InputError, OSError):
            while process.poll() is None:
                if (self.directory / "cancel").exists():
                    process.kill()
                time.sleep(_POLL_INTERVAL_SECONDS)
            remove_path(self.directory / "scratch")
            if (status := self._read_file("status", JobStatus)) and status.state == "running":
                self._write_file("status", self._make_exit_status(process.returncode))

    def _make_exit_status(self, exit_code: int) -> JobStatus:
        if (self.directory / "cancel").exists():
            return JobStatus("cancelled", message="It was cancelled, and nothing was saved.")
        if exit_code == _SIGKILL_EXIT_CODE:
            return JobStatus("failed", message="It was stopped from outside, perhaps for lack of memory.")
        log_path = self.directory / "log"
        errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b.*", log_path.read_text("utf-8", "replace"))
        cause = errors[-1] if errors else f"exit code {exit_code}"
        return JobStatus("failed", message=f"It failed with {cause[:300]}. The details are in {log_path}.")

    def _read_file(self, name: str, value_type: Any) -> Any:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode((self.directory / name).read_bytes(), type=value_type)
        return None

    def _write_file(self, name: str, value: object) -> None:
        with open_atomic(self.directory / name, durable=False) as file:
            file.write(msgspec.msgpack.encode(value))


def list_running_jobs() -> list[Job]:
    """Return the jobs that any server on this workspace is running, newest first."""
    return [job for job in _list_jobs() if job.is_running]


def _list_jobs() -> list[Job]:
    """Return the workspace's jobs, newest first."""
    return [Job(path.parent.name) for path in list_files(get_workspace_root() / "jobs", "*/request")]
