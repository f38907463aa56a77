"""Wu (2022): a random forest against XGBoost on a labelled table, plus the models that it proposes as future work."""

from typing import Any

from msgspec import to_builtins

from lcmodels.loans.book import Book
from lcmodels.models.base import Settings
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.training.provenance import Provenance
from lcmodels.training.trainer import train_bundle

PUBLISHED_ACCURACY = {"forest-classifier": 0.90657, "xgboost-classifier": 0.90635}
ALWAYS_REPAID_ACCURACY = 95_688 / 105_471
_FUTURE_WORK_MODELS = ("knn-classifier", "network-classifier", "blend-classifier")


def reproduce_wu(book: Book, progress: ProgressCallback = ignore_progress) -> dict[str, Any]:
    """Run Wu's comparison, and return the training summary with the published accuracies and prediction histograms.

    A labelled table has no leaked columns to restore, so `as_published` and `listing_time` are the same.
    """
    bundle = train_bundle(book, Settings(recipe="wu", models=(*PUBLISHED_ACCURACY, *_FUTURE_WORK_MODELS)), progress)[0]
    summary = to_builtins(bundle.summary())
    distributions = {
        name: (result.classification.defaults + result.classification.repaid).tolist()
        for name, result in bundle.evaluation.test.results.items()
        if result.classification and name in PUBLISHED_ACCURACY
    }
    return summary | {
        "as_published": {"models": summary["models"]},
        "listing_time": {"models": summary["models"]},
        "files": book.file_names,
        "provenance": Provenance.from_inputs(book=book).to_json(),
        "distributions": distributions,
        "published": PUBLISHED_ACCURACY | {"always-repaid": ALWAYS_REPAID_ACCURACY},
    }
