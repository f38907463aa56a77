"""scikit-learn's estimator checks. Those that generate numeric arrays do not apply, as an array is not loans."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from lcmodels.exceptions import InputError
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.preprocessing.loan_encoder import LoanEncoder

APPLICABLE_CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_get_params_invariance",
    "check_set_params",
    "check_mixin_order",
    "check_estimators_unfitted",
]
# These fit on a generated array. test_array_checks_hold_on_loans asserts the same properties.
ARRAY_CHECKS = [
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_dont_overwrite_parameters",
    "check_fit_score_takes_y",
    "check_fit_idempotent",
    "check_fit_check_is_fitted",
    "check_dict_unchanged",
    "check_estimators_pickle",
    "check_pipeline_consistency",
    "check_methods_subset_invariance",
    "check_methods_sample_order_invariance",
]
INAPPLICABLE_CHECKS = {
    "check_n_features_in": "Columns are matched by name, and a listing has fewer than a history.",
    "check_n_features_in_after_fitting": "Columns are matched by name, and a listing has fewer than a history.",
    "check_dataframe_column_names_consistency": "A listing spells and orders its columns differently from a history.",
    "check_estimators_dtypes": "Each column's type is fixed by its meaning.",
    "check_f_contiguous_array_estimator": "A frame has no memory order.",
    "check_readonly_memmap_input": "A frame is not a memory-mapped array.",
    "check_fit2d_1feature": "A loan needs an amount, a rate and a term.",
}

pytestmark = pytest.mark.parametrize("estimator", [CashFlowModel(trees=3), LoanEncoder()], ids=["model", "encoder"])


@pytest.mark.parametrize("name", APPLICABLE_CHECKS)
def test_applicable_check_passes(estimator, name):
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("name", [*ARRAY_CHECKS, *INAPPLICABLE_CHECKS])
def test_inapplicable_check_fails_on_its_input(estimator, name):
    with pytest.raises((InputError, AssertionError)) as error:
        getattr(estimator_checks, name)(type(estimator).__name__, estimator)
    assert isinstance(error.value.__cause__ if error.type is AssertionError else error.value, InputError)


@pytest.mark.slow
def test_array_checks_hold_on_loans(estimator, book, listing):
    estimator, loans = clone(estimator), book.loans[::3]
    method = "predict" if isinstance(estimator, CashFlowModel) else "transform"
    parameters, original = estimator.get_params(), loans.copy()
    assert estimator.fit(loans, None) is estimator
    check_is_fitted(estimator)
    assert estimator.get_params() == parameters and loans.equals(original)
    assert all(name.endswith("_") for name in vars(estimator).keys() - parameters.keys())

    attributes = dict(vars(estimator))
    expected = getattr(estimator, method)(listing)
    assert all(value is attributes[name] for name, value in vars(estimator).items())
    for indices in ([3], np.arange(len(listing))[::-1]):
        assert_allclose(getattr(estimator, method)(listing[indices]), expected[indices], atol=1e-6)
    for other in (pickle.loads(pickle.dumps(estimator)), estimator.fit(loans), make_pipeline(estimator).fit(loans)):
        assert_array_equal(getattr(other, method)(listing), expected)
