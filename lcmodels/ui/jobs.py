"""Background jobs in the dashboard. Their progress is shown at the bottom of every page."""

from contextlib import suppress
from typing import Any

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.resources import APP_DIRECTORY
from lcmodels.tasks import Request, TrainRequest
from lcmodels.ui import actions, backtest_data, cached, messages, session_state, text
from lcmodels.ui.choices import Choice
from lcmodels.workspace.jobs import Job, JobStatus, list_running_jobs
from lcmodels.workspace.paths import encode_file_name

_TRAINING_JOB = Choice("training", str, "")  # The name of the training job that this tab started.


def start_training(request: TrainRequest) -> None:
    """Start a training job. adopt_trained_model selects its model file when it finishes."""
    encode_file_name(request.name)  # Reject an invalid name before training, not after.
    _TRAINING_JOB.set(Job.start(request).name)


def is_training() -> bool:
    """Return whether this tab's training job is running."""
    return bool(_TRAINING_JOB.get()) and Job(_TRAINING_JOB.get()).is_running


def get_or_offer_result(request: Request, button_label: str) -> Any:
    """Return the job's result. If it has none, draw a start button and any previous failure, and return None."""
    status = Job.from_request(request).status
    if status and status.state == "done":
        return status.result
    is_running = status is not None and status.state == "running"
    actions.draw_action_button(button_label, lambda: Job.start(request), type="primary", disabled=is_running)
    if status and not is_running:
        _show_failure(request, status)
    return None


def adopt_trained_model() -> None:
    """Select the new model file if this tab's training job has finished."""
    if _TRAINING_JOB.get() and (status := Job(_TRAINING_JOB.get()).status) and status.state == "done":
        _TRAINING_JOB.set("")
        session_state.select_model(status.result)
        session_state.SELECTED_SHARE.set(None)
        session_state.USE_OWN_LOANS.set(False)  # The new model file holds its own test on these loans.
        messages.post_message("training", f"{status.result} is trained and saved. Every page now uses it.")
        with suppress(InputError):  # Warm the cache, so that the next page loads quickly.
            backtest_data.get_model_backtest_data(cached.get_model())


def draw_job_bar() -> None:
    """Draw the progress of every running job, from any tab, and the outcome of this tab's training job."""
    jobs, training_job = list_running_jobs(), Job(_TRAINING_JOB.get())
    status, request = (training_job.status, training_job.read_request(Request)) if training_job.name else (None, None)
    if status and status.state in ("running", "done") and training_job.name not in [job.name for job in jobs]:
        jobs.append(training_job)  # It finished during this run.
    has_failed = status is not None and status.state not in ("running", "done")
    if not (jobs or has_failed or messages.is_posted("training")):
        return
    with st.bottom:
        for job in jobs:
            _poll_job(job.name)
        if has_failed and status and isinstance(request, TrainRequest):
            with st.container(horizontal=True, vertical_alignment="center"):
                _show_failure(request, status)
                st.page_link(APP_DIRECTORY / "pages" / "train.py", label="Go to Train")
                actions.draw_action_button("Dismiss", lambda: _TRAINING_JOB.set(""))
        messages.show_message("training")


def _show_failure(request: Request, status: JobStatus) -> None:
    show = {"failed": text.show_error, "interrupted": text.show_warning}.get(status.state, text.show_info)
    show(f"{request.title} did not finish. {status.message}")


@st.fragment(run_every=0.5)
def _poll_job(name: str) -> None:
    job = Job(name)
    status, request = job.status, job.read_request(Request)
    if not (job.is_running and status and request):
        st.rerun()
    with st.container(horizontal=True, border=True, vertical_alignment="center"):
        st.progress(min(status.progress, 1.0), text.escape_markdown(f"{request.title}. {status.message}"))
        st.button("Cancel", key=f"cancel {name}", on_click=job.cancel)
