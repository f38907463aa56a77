"""Excluding a column also excludes the columns and extras that reveal it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.preprocessing.exclusion import RemovalReason, resolve_excluded_columns
from lcmodels.preprocessing.recipes import RECIPES


@pytest.mark.parametrize("recipe", RECIPES)
def test_excluding_state_excludes_zip_code(book, recipe):
    bundle = lc.train(book, lc.Settings(recipe, ("ridge",), exclude=("State",)))
    assert {"addr_state", "zip_code"}.isdisjoint(bundle.columns)
    assert bundle.left_out["zip_code"] == RemovalReason.EXCLUDED


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fico_range_high", ["fico_range_low", "fico_range_high"]),
        ("fico", ["fico_range_low", "fico_range_high"]),
        ("income", ["annual_inc", "annual_inc_joint"]),
        ("zip_code", ["zip_code"]),
        ("sub_grade", ["sub_grade"]),
    ],
)
def test_only_revealing_columns_are_added(book, name, expected):
    book = replace(book, loans=book.loans.assign(annual_inc_joint=1.0))
    assert resolve_excluded_columns(book, [name]) == expected


def test_zip_code_is_excluded_without_a_state_column(book):
    assert resolve_excluded_columns(replace(book, loans=book.loans.drop(columns="addr_state")), ["state"]) == [
        "zip_code"
    ]


@pytest.mark.parametrize("extra", ["zip-income", "unemployment"])
def test_extra_that_reveals_state_is_rejected(book, extra):
    with pytest.raises(lc.InputError, match="reveals an excluded column"):
        lc.train(book, lc.Settings(exclude=("state",), extras=(extra,)))


@pytest.mark.parametrize("region_shares", [[0.25] * 4, [0.97, 0.01, 0.01, 0.01]])
def test_determinant_columns_are_excluded(region_shares):
    rng, row_count = np.random.default_rng(0), 2_000
    region = rng.choice(4, row_count, p=region_shares)
    district = 10 * region + rng.integers(5, size=row_count)
    table = pd.DataFrame(
        {
            "Region": np.array(["north", "south", "east", "west"])[region],
            "Town": [f"town {code}" for code in district],
            "Postcode": 1_000 + district,
            "Rent": (region + rng.normal(size=row_count)).round(1),
            "Balance": rng.normal(size=row_count),
            "Channel": rng.choice(["web", "branch"], row_count),
            "bad": rng.integers(5, size=row_count) // 4,
        }
    )
    book = lc.read_loans(table, target="bad")
    assert resolve_excluded_columns(book, ["region"]) == ["table:Region", "table:Town", "table:Postcode"]
    assert resolve_excluded_columns(book, ["Balance"]) == ["table:Balance"]


def test_stored_removal_reasons_are_pinned():
    assert {reason.name: reason.value for reason in RemovalReason} == {
        "EXCLUDED": "excluded on request",
        "SKIPPED_BY_RECIPE": "not used by this recipe",
        "EMPTY": "empty",
        "MOSTLY_EMPTY": "mostly empty",
        "CONSTANT": "constant",
        "COLLINEAR": "VIF above 10",
        "TOO_FEW": "too few loans have it",
        "LEAKS_TARGET": "alone gives the target away",
    }
