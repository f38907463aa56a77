"""Time lcmodels' steps of Wu's recipe: python -m benchmarks.wu_steps TABLE prints JSON."""

import json
import sys
import time
from typing import Any

from lcmodels import read_loans
from lcmodels.evaluation.metrics import compute_auc
from lcmodels.evaluation.splits import split_book
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.models.base import Settings, TrainingSet
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.preprocessing.collinearity import select_by_vif
from lcmodels.preprocessing.recipes import RECIPES, fit_encoder
from lcmodels.progress import ignore_progress


def time_wu_steps(file: str) -> dict[str, Any]:
    """Return the seconds for feature selection and for fitting, and each model's test AUC."""
    book, settings = read_loans(file, target="loss"), Settings("wu")
    split, columns = split_book(book, settings), [name for name in book.loans if name.startswith(CUSTOM_PREFIX)]
    train, test = book.loans[split.train], book.loans[split.test]
    full_encoder = fit_encoder(train, columns, "li-han")
    matrix = full_encoder.encode(full_encoder.read_variables(train)).dense
    start = time.perf_counter()
    select_by_vif(matrix)
    selection_seconds = time.perf_counter() - start

    encoder = fit_encoder(train, columns, "wu")
    train_features, test_features = (encoder.encode(encoder.read_variables(loans)) for loans in (train, test))
    training, quality, start = TrainingSet(train, train_features, settings), {}, time.perf_counter()
    for name in RECIPES["wu"].models:
        model = MODEL_SPECS[name].fit(training, ignore_progress)
        quality[name] = compute_auc(test["defaulted"].to_numpy(), model.predict_margins(test_features)[0])
    return {"selection": selection_seconds, "models": time.perf_counter() - start, "quality": quality}


if __name__ == "__main__":
    print(json.dumps(time_wu_steps(sys.argv[1])))
