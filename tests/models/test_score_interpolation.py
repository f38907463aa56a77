import numpy as np
import pytest

from lcmodels.finance.projection import Position
from lcmodels.models.score_interpolation import ScoreInterpolator


@pytest.fixture(scope="module")
def model(starter):
    return starter.get_ranking_pipeline("cashflow").get_competing_risks(starter.lender.servicing)


@pytest.fixture(scope="module")
def inputs():
    """Margins, rates and terms, some of them outside the interpolated ranges."""
    rng = np.random.default_rng(0)
    return rng.normal(0, [[1.5], [0.7]], (2, 5_000)), rng.uniform(0, 0.45, 5_000), rng.choice([12.0, 36, 60], 5_000)


def test_scores_match_the_projection_within_a_hundredth_of_a_basis_point(model, inputs):
    margins, rate, term = inputs
    scores = ScoreInterpolator(model.score_at_par, [36, 60]).score(margins, rate, term)
    for name, expected in model.score_at_par(margins, Position.at_origination(rate, term)).items():
        np.testing.assert_allclose(scores[name], expected, rtol=0, atol=2e-7)


def test_score_does_not_depend_on_the_other_loans(model, inputs):
    margins, rate, term = inputs
    all_scores = ScoreInterpolator(model.score_at_par, [36, 60]).score(margins, rate, term)
    subset_scores = ScoreInterpolator(model.score_at_par, [36, 60]).score(margins[:, :9], rate[:9], term[:9])
    for name, scores in subset_scores.items():
        np.testing.assert_allclose(scores, all_scores[name][:9], rtol=0, atol=1e-10)


def test_typical_loans_are_not_projected_one_by_one(model):
    projected_counts = []

    def score_exactly(margins, position):
        projected_counts.append(len(position.rate))
        return model.score_at_par(margins, position)

    margins = np.random.default_rng(0).uniform(-1, 1, (2, 20_000))
    ScoreInterpolator(score_exactly, [36, 60]).score(margins, np.full(20_000, 0.12), np.tile([36.0, 60], 10_000))
    assert sum(projected_counts) < 5_000


def test_function_that_is_not_smooth_is_evaluated_exactly(inputs):
    margins, rate, term = inputs

    def score_exactly(margins, position):
        return {"expected_return": np.abs(margins[0]), "default_probability": position.rate}

    scores = ScoreInterpolator(score_exactly, [36, 60]).score(margins, rate, term)
    np.testing.assert_array_equal(scores["expected_return"], np.abs(margins[0]))
