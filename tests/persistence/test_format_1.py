"""Files of format 1 open with the same results in every later version. Files in frozen/ never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lcmodels as lc
from lcmodels.evaluation.splits import SplitMethod
from samples import score_in_file_order

FROZEN_DIRECTORY = Path(__file__).parents[1] / "frozen"
LOANS_PATH = FROZEN_DIRECTORY / "simulated_loans.csv"
EXPECTED = json.loads((FROZEN_DIRECTORY / "expected.json").read_text())


@pytest.fixture
def saved_strategy(workspace_root):
    shutil.copytree(FROZEN_DIRECTORY / "strategies", workspace_root / "strategies")
    return lc.load_strategy("Frozen")


@pytest.fixture
def frozen_bundle(saved_strategy):
    return lc.load_model(saved_strategy.model_path)


def test_models_keep_scores_and_metrics(frozen_bundle):
    li_han_bundle = lc.load_model(FROZEN_DIRECTORY / "li-han.lcm")
    for bundle, expected_scores in ((frozen_bundle, EXPECTED["scores"]), (li_han_bundle, EXPECTED["li-han"])):
        assert bundle.model_names == list(expected_scores)
        for name, expected in expected_scores.items():
            scores = score_in_file_order(bundle, LOANS_PATH, name)
            np.testing.assert_allclose(scores, np.array(expected, dtype=float), atol=1e-5)
    assert frozen_bundle.evaluation.train.results["cashflow"].backtest.edge.value == EXPECTED["edge"]
    assert frozen_bundle.split_method is li_han_bundle.split_method is SplitMethod.RANDOM


@pytest.mark.parametrize("dropped_columns", [[], ["id"]])
def test_training_keys_match_same_loans(frozen_bundle, dropped_columns):
    loans = lc.read_loans(LOANS_PATH).loans.drop(columns=dropped_columns)
    assert frozen_bundle.training_keys.match_loans(loans).tolist() == EXPECTED["trained_on"]


def test_strategy_selects_same_loans(frozen_bundle, saved_strategy):
    table = lc.rank(frozen_bundle, lc.read_listings(LOANS_PATH, frozen_bundle), saved_strategy.strategy).table
    assert table["id"][table["selected"]].tolist() == EXPECTED["selected"]


def test_labelled_table_model_keeps_scores_and_metrics():
    bundle = lc.load_model(FROZEN_DIRECTORY / "wu-table.lcm")
    expected = json.loads((FROZEN_DIRECTORY / "wu-table.json").read_text())
    for name, expected_scores in expected["scores"].items():
        table = lc.rank(bundle, FROZEN_DIRECTORY / "simulated_table.csv", lc.Strategy(name)).table.sort_index()
        np.testing.assert_allclose(table[["default_probability", "expected_loss"]], expected_scores, atol=1e-5)
    assert bundle.summary()["models"]["xgboost-classifier"]["test"]["auc"] == expected["auc"]
    assert bundle.split_method is SplitMethod.RANDOM


def test_resaved_model_gives_same_valuation(frozen_bundle, tmp_path, book):
    lc.save_model(frozen_bundle, tmp_path / "resaved.lcm")
    resaved = lc.load_model(tmp_path / "resaved.lcm")
    assert 0.8 < lc.value(resaved, book).price == lc.value(frozen_bundle, book).price < 1.1
