"""The baseline scripts of the speed benchmark: pandas, scikit-learn, XGBoost and statsmodels, on all cores.

python -m benchmarks.baselines li_han|wu FILE [TIMEOUT] prints JSON. A forest stops growing after TIMEOUT seconds, and
its time is extrapolated. A network stops then too, and its time is not.
"""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics, neural_network, preprocessing
from sklearn.exceptions import ConvergenceWarning
from statsmodels.stats.outliers_influence import variance_inflation_factor
from xgboost import XGBClassifier

from lcmodels.loans.columns import COLUMNS, LISTING_TIME_COLUMNS, FillRule
lazy from lcmodels.preprocessing.collinearity import select_by_vif


def time_li_han(file: str, timeout: float) -> dict[str, Any]:
    """Time Li and Han's models on the same loans and split as the li-han recipe, so that quality is comparable."""
    start = time.perf_counter()
    loans = pd.read_csv(file)
    for name in ("issue_d", "last_pymnt_d", "earliest_cr_line"):
        loans[name] = pd.to_datetime(loans[name], format="%b-%Y")
    loans["term"] = loans["term"].str.extract(r"(\d+)").astype(int)
    loans = loans[loans["issue_d"].dt.to_period("M") + loans["term"] <= loans["last_pymnt_d"].max().to_period("M")]
    days = (loans["last_pymnt_d"] - loans["issue_d"]).dt.days + 30
    nar = ((loans["total_pymnt"] / loans["funded_amnt"]) ** (365 / days) - 1).where(days.notna(), -1).to_numpy()
    defaulted = (loans["loan_status"] == "Charged Off").to_numpy()

    table = loans[[name for name in LISTING_TIME_COLUMNS if "grade" not in name]].copy()
    table["earliest_cr_line"] = (table["earliest_cr_line"] - pd.Timestamp(0)).dt.days
    for name in table.select_dtypes("number"):
        column = table[name]
        table[name] = column.fillna(
            {FillRule.NEVER: 5 * column.max(), FillRule.MEAN: column.mean()}.get(COLUMNS[name].fill, 0)
        )
    matrix = pd.get_dummies(table.dropna(axis=1, how="all")).to_numpy(float)
    test, train = _split_indices(len(matrix), 0.3)
    scaler = preprocessing.StandardScaler()
    train_matrix, test_matrix = scaler.fit_transform(matrix[train]), scaler.transform(matrix[test])

    estimators = {
        "logistic": linear_model.LogisticRegression(class_weight="balanced", max_iter=1000),
        "network-classifier": neural_network.MLPClassifier((10, 10, 5, 3), activation="logistic", random_state=0),
        "forest-classifier": ensemble.RandomForestClassifier(200, max_features=50, max_depth=30, n_jobs=-1),
        "linear": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(),
        "network-regressor": neural_network.MLPRegressor(hidden_layer_sizes=(20, 10, 5, 3), random_state=0),
        "forest-regressor": ensemble.RandomForestRegressor(100, max_depth=10, n_jobs=-1),
    }
    quality, skipped_seconds = {}, {}
    for name, estimator in estimators.items():
        is_classifier = hasattr(estimator, "predict_proba")
        skipped_seconds[name] = _fit_with_timeout(
            estimator, train_matrix, (defaulted if is_classifier else nar)[train], timeout
        )
        if is_classifier:
            quality[name] = metrics.roc_auc_score(defaulted[test], estimator.predict_proba(test_matrix)[:, 1])
        else:
            quality[name] = metrics.r2_score(nar[test], estimator.predict(test_matrix))
    scaled = [name for name, seconds in skipped_seconds.items() if seconds]
    return {
        "seconds": time.perf_counter() - start + sum(skipped_seconds.values()),
        "quality": quality,
        "scaled_up": scaled,
    }


def time_wu(file: str, timeout: float) -> dict[str, Any]:
    """Time Wu's steps. The VIF time is extrapolated from three columns; the models get lcmodels' selected columns."""
    table = pd.read_csv(file).drop(columns="id")
    defaulted = (table.pop("loss") > 0).to_numpy()
    table = table.astype(float).fillna(table.mean())
    matrix = preprocessing.scale(table.loc[:, table.var() > 0])
    test, train = _split_indices(len(matrix), 0.2)
    start = time.perf_counter()
    for column in range(3):
        variance_inflation_factor(matrix[train], column)
    selection_seconds = (time.perf_counter() - start) / 3 * matrix.shape[1]

    matrix, quality, skipped_seconds = matrix[:, select_by_vif(matrix[train])], {}, 0.0
    start = time.perf_counter()
    estimators = {
        "forest-classifier": ensemble.RandomForestClassifier(n_jobs=-1),
        "xgboost-classifier": XGBClassifier(),
    }
    for name, estimator in estimators.items():
        skipped_seconds += _fit_with_timeout(estimator, matrix[train], defaulted[train], timeout)
        quality[name] = metrics.roc_auc_score(defaulted[test], estimator.predict_proba(matrix[test])[:, 1])
    return {"selection": selection_seconds, "models": time.perf_counter() - start + skipped_seconds, "quality": quality}


def _split_indices(row_count: int, test_share: float) -> list[Any]:
    return [
        np.sort(indices)
        for indices in np.split(np.random.default_rng(0).permutation(row_count), [round(test_share * row_count)])
    ]


def _fit_with_timeout(estimator: Any, matrix: Any, target: Any, timeout: float) -> float:
    """Fit within timeout seconds. Return the estimated seconds for the trees that were skipped."""
    start, kind = time.perf_counter(), type(estimator).__name__
    if kind.startswith("RandomForest"):
        max_tree_count = estimator.n_estimators
        for tree_count in range(10, max_tree_count + 1, 10):
            estimator.set_params(n_estimators=tree_count, warm_start=True, random_state=0).fit(matrix, target)
            if time.perf_counter() - start > timeout:
                break
        return (time.perf_counter() - start) * (max_tree_count / tree_count - 1)
    if kind.startswith("MLP"):
        estimator.set_params(max_iter=1).fit(matrix, target)
        estimator.set_params(max_iter=int(np.clip(timeout / (time.perf_counter() - start), 1, 200)))
    estimator.fit(matrix, target)
    return 0.0


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # The networks stop at the time limit.
    run_baseline = {"li_han": time_li_han, "wu": time_wu}[sys.argv[1]]
    print(json.dumps(run_baseline(sys.argv[2], float(sys.argv[3]) if sys.argv[3:] else 600)))
