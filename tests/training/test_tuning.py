"""Excluding columns, tuning, KNN and the blend."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from scipy.special import expit

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.evaluation.splits import split_book
from lcmodels.models.neighbors import MIN_PROTOTYPE_SIZE
from lcmodels.models.validation_split import split_validation_set
from lcmodels.preprocessing.exclusion import RemovalReason, resolve_excluded_columns
from samples import read_as_book, write_csv

TUNING_SETTINGS = lc.Settings(models=("logistic", "ridge"), tune=True)


def make_ring_table(row_count):
    """Return a table whose defaults lie outside a circle, which no linear model can separate."""
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(3, row_count))
    is_default = rng.random(row_count) < expit(3 * ((x + 0.3) ** 2 + (y + 0.3) ** 2 - 3))
    return pd.DataFrame({"x": x, "y": y, "Z score": z, "bad": is_default.astype(int)})


def get_aucs(bundle):
    return {name: bundle.evaluation.test.results[name].classification.auc for name in bundle.model_names}


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        *((alias, ["addr_state", "zip_code"]) for alias in ("addr_state", "state", "addrState", "ADDR STATE")),
        ("Debt to income", ["dti", "dti_joint"]),
        ("grade", ["grade", "sub_grade"]),
        ("total_pymnt", []),
    ],
)
def test_exclude_accepts_any_alias(book, spelling, expected):
    assert resolve_excluded_columns(book, [spelling]) == expected


@pytest.mark.slow
def test_excluded_columns_do_not_affect_scores(book, listing):
    settings = lc.Settings(models=("logistic", "cashflow"), trees=5, exclude=("State", "grade"))
    bundle = lc.train(book, settings)
    assert {bundle.left_out[name] for name in ("addr_state", "grade", "sub_grade")} == {RemovalReason.EXCLUDED}
    changed = listing.loans.assign(
        **{name: listing.loans[name].values[::-1] for name in ("addr_state", "grade", "sub_grade")}
    )
    assert bundle.refits
    for pipeline in [*bundle.pipelines, *(refit.pipeline for refit in bundle.refits)]:
        np.testing.assert_equal(*(pipeline.score(list(pipeline.models), loans) for loans in (listing.loans, changed)))


@pytest.mark.parametrize(("column", "message"), [("colour", "no column 'colour'"), ("rate", "cash-flow model")])
def test_exclude_rejects_unknown_or_required_column(book, column, message):
    with pytest.raises(lc.InputError, match=message):
        lc.train(book, lc.Settings(exclude=(column,)))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["later", "random"])
def test_test_loans_do_not_affect_tuning(book, method):
    settings = structs.replace(TUNING_SETTINGS, split=method)
    split = split_book(book, settings)

    def tune_with_changes(mask):
        loans = book.loans.copy()
        loans.loc[mask, ["annual_inc", "total_pymnt"]] *= 2
        loans.loc[mask, "defaulted"] = 1 - loans.loc[mask, "defaulted"]
        return lc.train(dataclasses.replace(book, loans=loans), settings).tuning

    unchanged = tune_with_changes(np.zeros_like(split.test))
    assert len(unchanged.trials) == 12
    assert tune_with_changes(split.test | split.later) == unchanged != tune_with_changes(split.train)


def test_time_split_validates_on_latest_loans(book):
    loans = book.loans[split_book(book, TUNING_SETTINGS).train]
    is_validation, is_split_by_time = split_validation_set(loans, TUNING_SETTINGS)
    assert is_split_by_time and is_validation.mean() == pytest.approx(0.25, abs=0.001)
    assert loans["issue_d"][~is_validation].max() <= loans["issue_d"][is_validation].min()


def test_tuning_stops_at_timeout(book):
    tuning = lc.train(book, structs.replace(TUNING_SETTINGS, tune_seconds=0)).tuning
    assert (len(tuning.trials), tuning.untried) == (1, 11)


@pytest.mark.slow
def test_tuned_hyperparameters_are_used_saved_and_printed(tmp_path, capsys):
    file, model = write_csv(make_ring_table(1_500), tmp_path), tmp_path / "tuned.lcm"
    command = ["train", str(file), "--target=bad", "--models=knn-classifier,forest-classifier", f"--out={model}"]
    main([*command, "--tune", "--exclude", "z_score", "--json"])
    summary, bundle = json.loads(capsys.readouterr().out), lc.load_model(model)
    assert summary["tuning"] == bundle.tuning.summary() and summary["left_out"] == {"Z score": "excluded on request"}
    neighbor_count = bundle.settings.get_hyperparameters("knn-classifier").neighbours
    assert neighbor_count == 3 == bundle.holdout_pipelines[0].models["knn-classifier"].model.predictor.neighbor_count
    main([*command, "--tune"])
    assert "3 neighbours" in capsys.readouterr().out


@pytest.mark.slow
def test_knn_and_blend_learn_nonlinear_boundary(tmp_path):
    names = ("logistic", "knn-classifier", "xgboost-classifier", "blend-classifier")
    bundle = lc.train(read_as_book(make_ring_table(2_000), tmp_path, target="bad"), lc.Settings(models=names))
    aucs = get_aucs(bundle)
    assert aucs["knn-classifier"] > aucs["logistic"] + 0.1
    assert aucs["blend-classifier"] > aucs["xgboost-classifier"] - 0.005
    lc.save_model(bundle, tmp_path / "blend.lcm")
    loaded, rows = lc.load_model(tmp_path / "blend.lcm"), make_ring_table(50).drop(columns="bad")
    for name in names:
        before, after = (lc.rank(model, rows, lc.Strategy(name)).table for model in (bundle, loaded))
        pd.testing.assert_frame_equal(before, after)


def test_knn_stores_no_training_row(tmp_path):
    book = read_as_book(make_ring_table(150), tmp_path, target="bad")
    pipeline = lc.train(book, lc.Settings(models=("knn-classifier",))).holdout_pipelines[0]
    knn = pipeline.models["knn-classifier"].model.predictor
    rows = pipeline.encoder.encode(pipeline.encoder.read_variables(book.loans)).dense * knn.scales
    assert knn.loan_counts.min() >= MIN_PROTOTYPE_SIZE and knn.loan_counts.sum() == pipeline.training_loan_count
    assert not np.isclose(rows[:, None], knn.prototypes, atol=1e-4).all(axis=2).any()
