"""Priors on the size and sign of each feature's effect on the hazards, from credit analysis."""

import numpy as np

from lcmodels.arrays import Array
from lcmodels.loans.categories import EMPLOYMENT_LENGTHS, NOT_STATED
from lcmodels.loans.columns import COLUMNS, FillRule
from lcmodels.models.poisson import Prior
from lcmodels.preprocessing.encoder import Encoder, FeatureMatrix

# Inverse prior variances of the effect on the log hazard of one standard deviation, or of one level.
_NUMERIC_PENALTY, _DEFAULT_LEVEL_PENALTY = 400, 60
_LEVEL_PENALTIES = {"purpose": 15, "addr_state": 30}

# Default risk can only rise with these. int_rate is unconstrained, as it corrects the price-implied slope either way.
_RISK_INCREASING_COLUMNS = """
    grade sub_grade term loan_amnt dti dti_joint revol_util bc_util il_util all_util percent_bc_gt_75
    inq_last_6mths inq_last_12m inq_fi acc_open_past_24mths num_tl_op_past_12m open_acc_6m
    open_il_12m open_il_24m open_rv_12m open_rv_24m
    delinq_2yrs acc_now_delinq delinq_amnt num_accts_ever_120_pd num_tl_120dpd_2m num_tl_30dpd num_tl_90g_dpd_24m
    pub_rec pub_rec_bankruptcies tax_liens collections_12_mths_ex_med chargeoff_within_12_mths tot_coll_amt
"""
# Default risk can only fall with these, and with the months since any event.
_RISK_DECREASING_COLUMNS = """
    annual_inc annual_inc_joint fico_range_low fico_range_high earliest_cr_line pct_tl_nvr_dlq mort_acc
    tot_hi_cred_lim total_rev_hi_lim total_bc_limit bc_open_to_buy
"""
_SIGNS = (
    dict.fromkeys(_RISK_INCREASING_COLUMNS.split(), 1)
    | dict.fromkeys(_RISK_DECREASING_COLUMNS.split(), -1)
    | {name: -1 for name, column in COLUMNS.items() if column.fill is FillRule.NEVER}
)
_LEVEL_SIGNS = {
    "emp_length": {NOT_STATED: 1, EMPLOYMENT_LENGTHS[0]: 1, EMPLOYMENT_LENGTHS[-1]: -1},
    "home_ownership": {"rent": 1, "mortgage": -1},
}


def drop_uninformative_categories(encoder: Encoder) -> Encoder:
    """Remove the indicators of intermediate employment lengths, in place. Only the extremes predict risk."""
    for category in encoder.categorical_features:
        if category.variable == "emp_length":
            levels = encoder.levels["emp_length"]
            category.keep_codes([code for code in category.codes if levels[code] not in EMPLOYMENT_LENGTHS[1:-1]])
    return encoder


def make_default_prior(features: FeatureMatrix) -> Prior:
    """Return the prior of the default hazard's dense coefficients, with sign constraints."""
    signs = np.array([_SIGNS.get(source, 0) for source in features.sources])
    for index, level in features.levels.items():
        signs[index] = _LEVEL_SIGNS.get(features.sources[index], {}).get(level, 0)
    return Prior(np.zeros(len(signs)), _get_penalties(features, level_multiplier=1), signs)


def make_prepayment_prior(features: FeatureMatrix) -> Prior:
    """Return the prior of the prepayment hazard's dense coefficients, without sign constraints."""
    penalties = _get_penalties(features, level_multiplier=4)
    return Prior(np.zeros(len(penalties)), penalties, np.zeros(len(penalties)))


def _get_penalties(features: FeatureMatrix, level_multiplier: float) -> Array:
    is_level = [index in features.levels for index in range(len(features.sources))]
    level_penalties = [_LEVEL_PENALTIES.get(source, _DEFAULT_LEVEL_PENALTY) for source in features.sources]
    return np.where(is_level, level_multiplier * np.array(level_penalties), _NUMERIC_PENALTY).astype(float)
