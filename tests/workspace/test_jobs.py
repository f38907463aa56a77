import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

import lcmodels as lc
from lcmodels.tasks import TrainRequest
from lcmodels.workspace import model_store
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.jobs import Job, list_running_jobs
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import QUICK_SETTINGS


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert condition()


@pytest.mark.slow
def test_job_saves_model_under_requested_name(history_file):
    job = Job.start(TrainRequest(BookSource((str(history_file),)), QUICK_SETTINGS, "DTI <20"))
    wait_until(lambda: not job.is_running)
    assert (job.status.state, job.status.result) == ("done", "DTI <20")
    assert "cashflow" in lc.load_model(model_store.list_model_files()["DTI <20"]).model_names


@pytest.mark.slow
@pytest.mark.parametrize(("state", "message"), [("cancelled", "cancelled"), ("failed", "stopped from outside")])
def test_stopped_job_reports_state_and_saves_nothing(history_file, state, message):
    job = Job.start(TrainRequest(BookSource((str(history_file),)), lc.Settings(trees=2_000), "Mine"))
    wait_until(lambda: job.status.progress > 0)
    job.cancel() if state == "cancelled" else job.process.kill()
    wait_until(lambda: not job.is_running and not (job.directory / "scratch").exists())
    assert job.status.state == state
    assert message in job.status.message
    assert list(model_store.list_model_files()) == ["Starter"]


def test_startup_failure_reports_exception(history_file, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise ImportError('half installed')")
    monkeypatch.syspath_prepend(tmp_path)
    job = Job.start(TrainRequest(BookSource((str(history_file),)), QUICK_SETTINGS, "Mine"))
    wait_until(lambda: not job.is_running)
    assert "ImportError: half installed" in job.status.message


@contextmanager
def start_other_server(history_file):
    """Start a long job from another process. Yield that process, the job's process and the job's name."""
    code = f"""
import sys, time
from lcmodels.tasks import BookSource, Job, Settings, TrainRequest
job = Job.start(TrainRequest(BookSource(({str(history_file)!r},)), Settings(trees=20_000), "Mine"))
while not job.status.progress: time.sleep(0.05)
print(job.process.pid, job.name, flush=True)
sys.stdin.read()"""
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        pid, name = server.stdout.readline().split()
        yield server, psutil.Process(int(pid)), name


@pytest.mark.slow
def test_job_exits_with_server_and_is_marked_interrupted(history_file):
    with start_other_server(history_file) as (server, worker, name):
        server.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert (Job(name).status.state, Job(name).read_request(TrainRequest).name) == ("interrupted", "Mine")
    assert list(model_store.list_model_files()) == ["Starter"]


@pytest.mark.slow
def test_second_server_shares_and_cancels_running_job(history_file):
    with start_other_server(history_file) as (_, worker, name):
        assert (Job(name).status.state, [job.name for job in list_running_jobs()]) == ("running", [name])
        job = Job.start(TrainRequest(BookSource((str(history_file),)), lc.Settings(trees=20_000), "Mine"))
        assert (job.name, job.process, worker.is_running()) == (name, None, True)
        job.cancel()
        assert (job.status.state, worker.is_running(), list_running_jobs()) == ("cancelled", False, [])


@pytest.mark.slow
def test_job_starts_despite_dangling_links(history_file, workspace_root):
    request = TrainRequest(BookSource((str(history_file),)), QUICK_SETTINGS, "Mine")
    for path in (
        ensure_workspace_directory("jobs") / "other",
        Job.from_request(request).directory,
        workspace_root / ".jobs.lock",
    ):
        path.symlink_to(workspace_root / "missing")
    job = Job.start(request)
    wait_until(lambda: not job.is_running)
    assert job.status.state == "done"
