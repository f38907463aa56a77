import numpy as np
import pytest
from pytest import approx

from lcmodels.models.score_drivers import compute_score_drivers
from lcmodels.preprocessing.reference_values import substitute_reference_values


@pytest.mark.parametrize("name", ["cashflow", "logistic", "xgboost-regressor"])
def test_effect_equals_score_change_from_reference(bundle, listing, name):
    pipeline, loans = bundle.get_ranking_pipeline(name), listing.loans
    income = next(variable for variable in pipeline.encoder.variables if variable.name == "annual_inc")
    output, sign = ("default_probability", -1) if name == "logistic" else ("expected_return", 1)
    actual, reference = (
        pipeline.score([name], frame)[name][output] for frame in (loans, loans.assign(annual_inc=income.median))
    )
    drivers = {
        index: driver.effect
        for index, loan_drivers in enumerate(compute_score_drivers(pipeline, name, loans).to_lists())
        for driver in loan_drivers
        if driver.description == f"Annual income: ${loans['annual_inc'].iloc[index]:,.0f}"
    }
    assert len(drivers) > 30
    assert list(drivers.values()) == approx(sign * (actual - reference)[list(drivers)], rel=0.25, abs=0.002)


def test_single_row_drivers_match_columns(bundle, listing):
    pipeline = bundle.get_ranking_pipeline("cashflow")
    columns = compute_score_drivers(pipeline, "cashflow", listing.loans).to_columns()
    for index in (0, 7, 299):
        (row_drivers,) = compute_score_drivers(pipeline, "cashflow", listing.loans.iloc[[index]]).to_lists()
        assert columns["raised_by"][index] == "; ".join(
            driver.description for driver in row_drivers if driver.raises_score
        )
        assert columns["lowered_by"][index] == "; ".join(
            driver.description for driver in row_drivers if not driver.raises_score
        )


def test_missing_value_is_not_a_driver(bundle, listing):
    drivers = compute_score_drivers(
        bundle.get_ranking_pipeline("cashflow"), "cashflow", listing.loans.assign(annual_inc=np.nan)
    )
    assert drivers.descriptions
    assert not [description for description in drivers.descriptions if description.startswith("Annual income")]


@pytest.mark.parametrize("column", ["annual_inc", "term", "purpose"])
def test_substitution_matches_full_encoding(bundle, listing, column):
    encoder = bundle.get_ranking_pipeline("logistic").encoder
    features = encoder.transform(listing.loans)
    original = features.dense.copy()
    with substitute_reference_values(encoder, features, [column]) as reference:
        assert (reference.dense != original).any()
        np.testing.assert_array_equal(reference.dense, encoder.encode_variables(reference.variables).dense)
    np.testing.assert_array_equal(features.dense, original)
