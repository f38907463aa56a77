"""A thread pool for model fitting and scoring."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import xgboost
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from lcmodels.progress import ProgressCallback


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], progress: ProgressCallback, step: str, cores: int = -1
) -> list[Result]:
    """Return function(item) for each item, in order, on `cores` threads (-1 for all). step labels the progress.

    Each call is limited to one core, which is faster than running every call on all cores.
    """
    is_parallel = len(items) > 1

    def run_item(item: Item) -> Result:
        with xgboost.config_context(nthread=1 if is_parallel else 0):
            return function(item)

    results = []
    progress(0, step)
    with threadpool_limits(1, "blas") if is_parallel else nullcontext():
        pool = Parallel(cores if is_parallel else 1, prefer="threads", return_as="generator")
        for result in pool(map(delayed(run_item), items)):
            results.append(result)
            progress(len(results) / len(items), step)
    return results
