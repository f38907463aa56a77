"""Progress callbacks of long computations."""

from collections.abc import Callable

type ProgressCallback = Callable[[float, str], object]
"""Called with the completed fraction of the work, from 0 to 1, and a description of the current step."""


def ignore_progress(fraction: float, description: str) -> None:
    """Discard a progress update. This is the default ProgressCallback."""


def make_range_progress(progress: ProgressCallback, start: float, end: float, title: str = "") -> ProgressCallback:
    """Return a callback that maps a subtask's progress onto [start, end]. title replaces the subtask's descriptions."""
    return lambda fraction, description: progress(start + fraction * (end - start), title or description)


def make_step_progress(
    progress: ProgressCallback, step_index: int, step_count: int, title: str = ""
) -> ProgressCallback:
    """Return a callback for one of step_count equal subtasks."""
    return make_range_progress(progress, step_index / step_count, (step_index + 1) / step_count, title)
