"""Simulated applications: the listing-time columns, and the true risks that they partly reveal."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import numpy as np
from scipy.special import expit

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_installment
from lcmodels.loans.categories import EMPLOYMENT_LENGTHS, STATES
from lcmodels.loans.columns import COLUMNS, FillRule
from lcmodels.loans.dates import parse_month
from lcmodels.loans.lenders.builtin import LENDING_CLUB

# Each purpose's share of loans, and its effect on the log hazard of default.
_PURPOSES = {
    "debt_consolidation": (0.55, 0.0),
    "credit_card": (0.22, -0.15),
    "home_improvement": (0.07, 0.0),
    "other": (0.06, 0.1),
    "major_purchase": (0.03, -0.05),
    "small_business": (0.02, 0.55),
    "medical": (0.015, 0.15),
    "car": (0.015, -0.2),
    "moving": (0.01, 0.15),
    "vacation": (0.01, 0.05),
}
_UNKNOWN_EMPLOYMENT = len(EMPLOYMENT_LENGTHS)  # The code of a missing emp_length.
_GRADE_SHARES = [0.19, 0.29, 0.28, 0.14, 0.065, 0.025, 0.01]

# Count columns as "name mean" pairs, grouped by the latent factor that raises them.
_COUNT_MEANS = {
    "file_size": "open_acc 11.7 mort_acc 1.5 num_actv_bc_tl 3.7 num_actv_rev_tl 5.6 num_bc_sats 4.8 num_bc_tl 7.7 "
    "num_il_tl 8.4 num_op_rev_tl 8.3 num_rev_accts 14 num_rev_tl_bal_gt_0 5.6 open_act_il 2.8 total_cu_tl 1.5",
    "demand": "inq_last_6mths .6 acc_open_past_24mths 4.5 num_tl_op_past_12m 2 open_acc_6m .9 open_il_12m .7 "
    "open_il_24m 1.6 open_rv_12m 1.3 open_rv_24m 2.7 inq_fi 1 inq_last_12m 2",
    "delinquency": "delinq_2yrs .3 pub_rec .2 pub_rec_bankruptcies .12 tax_liens .05 collections_12_mths_ex_med .02 "
    "chargeoff_within_12_mths .01 acc_now_delinq .004 num_accts_ever_120_pd .5 num_tl_120dpd_2m .001 "
    "num_tl_30dpd .004 num_tl_90g_dpd_24m .08",
}
# Dollar columns as "name median" pairs.
_DOLLAR_MEDIANS = (
    "revol_bal 11000 tot_cur_bal 80000 avg_cur_bal 7000 tot_hi_cred_lim 115000 total_rev_hi_lim 25000 "
    "total_bal_ex_mort 38000 total_bc_limit 16000 total_il_high_credit_limit 33000 bc_open_to_buy 5500 "
    "total_bal_il 23000 max_bal_bc 4400"
)
# The median months since an event, and the approximate share of borrowers who never had it.
_MONTHS_SINCE = {
    "mths_since_last_delinq": (32, 0.5),
    "mths_since_last_record": (70, 0.85),
    "mths_since_last_major_derog": (44, 0.74),
    "mths_since_recent_bc_dlq": (38, 0.77),
    "mths_since_recent_revol_delinq": (33, 0.66),
    "mths_since_recent_inq": (6, 0.11),
    "mths_since_recent_bc": (14, 0.01),
    "mths_since_rcnt_il": (13, 0.03),
    "mo_sin_old_il_acct": (125, 0.03),
    "mo_sin_old_rev_tl_op": (165, 0),
    "mo_sin_rcnt_rev_tl_op": (8, 0),
    "mo_sin_rcnt_tl": (6, 0),
}
# Each utilization column's offset on the logit scale.
_UTILIZATION_OFFSETS = {"revol_util": 0, "bc_util": 0.4, "percent_bc_gt_75": -0.4, "il_util": 1, "all_util": 0.3}

type Columns = dict[str, Any]
"""Values by column name: an array with one value a loan or, for a category, (levels, codes)."""


def _parse_pairs(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in batched(text.split(), 2, strict=True)}


def _make_noise_sampler(rng: np.random.Generator, loan_count: int) -> Callable[[float], Array]:
    """Return a function that draws loan_count normal values with mean 0 and a given standard deviation."""
    return lambda scale: rng.normal(0, scale, loan_count)


def simulate_applications(
    listing_months: Array, terms: Sequence[int], rng: np.random.Generator
) -> tuple[Columns, Array, Array]:
    """Simulate one application for each of listing_months, which count from January 1970.

    Returns:
        The listing's columns in LendingClub's units, and each loan's true log relative hazards of default and of
        prepayment.
    """
    loan_count = len(listing_months)
    draw_noise = _make_noise_sampler(rng, loan_count)
    factors = {name: draw_noise(1) for name in ("wealth", "demand", "delinquency", "leverage")}
    factors["file_size"] = 0.4 * factors["wealth"] + draw_noise(0.9)
    income = np.round(65_000 * np.exp(0.52 * factors["wealth"]), -2)
    amount = np.clip(np.round(12_500 * np.exp(0.3 * factors["wealth"] + draw_noise(0.6)) / 25) * 25, 1000, 40_000)
    term = _draw_terms(amount, terms, rng)
    fico = np.minimum(
        660 + 5 * (np.exp(1.8 - 0.35 * factors["delinquency"] - 0.35 * factors["leverage"] + draw_noise(0.6)) // 1), 845
    )
    purpose = rng.choice(len(_PURPOSES), loan_count, p=[share for share, _ in _PURPOSES.values()])
    zip_codes = (900 * rng.random(loan_count) ** 1.3).astype(int)
    is_joint = (rng.random(loan_count) < 0.1) & (listing_months >= parse_month("2017-01"))
    columns: Columns = {
        "loan_amnt": amount,
        "term": term,
        "annual_inc": income,
        "fico_range_low": fico,
        "fico_range_high": fico + 4,
        "dti": np.round(np.clip(18 + 3 * factors["leverage"] + draw_noise(7), 0, 45), 2),
        "purpose": (list(_PURPOSES), purpose),
        "zip_code": ([f"{number:03}xx" for number in range(100, 1000)], zip_codes),
        "addr_state": (STATES[:51], zip_codes * 51 // 900),
        "emp_length": (
            [*EMPLOYMENT_LENGTHS, None],
            np.where(rng.random(loan_count) < 0.06, _UNKNOWN_EMPLOYMENT, rng.integers(0, 15, loan_count).clip(max=10)),
        ),
        "home_ownership": (
            ["RENT", "OWN", "MORTGAGE"],
            np.digitize(factors["wealth"] + draw_noise(1.5), [-0.45, 0.02]),
        ),
        "application_type": (["Individual", "Joint App"], is_joint.astype(int)),
        "annual_inc_joint": np.where(is_joint, np.round(income * 1.7, -2), np.nan),
        "earliest_cr_line": listing_months
        - np.round(180 * np.exp(0.15 * factors["file_size"] + draw_noise(0.38))).clip(36, 600),
        "pct_tl_nvr_dlq": np.round(100 - np.maximum(4 + 8 * factors["delinquency"], 0), 1),
        "tot_coll_amt": np.where(
            factors["delinquency"] + draw_noise(1) > 1.5, np.round(500 * np.exp(draw_noise(1))), 0
        ),
        "delinq_amnt": np.where(factors["delinquency"] > 2.8, np.round(400 * np.exp(draw_noise(1))), 0),
    }
    columns["dti_joint"] = np.where(is_joint, np.round(columns["dti"] * 0.9, 2), np.nan)
    _add_bureau_columns(columns, factors, rng)

    # The grade reflects visible_risk and private_risk, with noise. A model can find unpriced_risk in the columns.
    visible_risk = -0.012 * (fico - 695) + 0.25 * factors["demand"] + 0.02 * (columns["dti"] - 18)
    visible_risk += 0.3 * (term - 36) / 24
    private_risk = draw_noise(0.4)
    unpriced_risk = -0.2 * factors["wealth"] + 0.2 * np.log(amount / income / 0.2) + 0.08 * factors["demand"]
    purpose_effects = np.array([effect for _, effect in _PURPOSES.values()])
    _, employment_codes = columns["emp_length"]
    unpriced_risk += purpose_effects[purpose] + 0.3 * (employment_codes == _UNKNOWN_EMPLOYMENT)
    grade_quantile = expit(1.702 * (visible_risk + private_risk + draw_noise(0.15) - 0.08) / 0.65)
    sub_grade = np.searchsorted(np.repeat(_GRADE_SHARES, 5).cumsum()[:-1] / 5, grade_quantile)
    rate = np.round(5.6 + 0.6 * sub_grade + 0.004 * sub_grade**2 + 0.4 * np.sin(listing_months // 6), 2)
    columns |= {
        "grade": (LENDING_CLUB.grades, sub_grade // 5),
        "sub_grade": (LENDING_CLUB.sub_grades, sub_grade),
        "int_rate": rate,
        "installment": np.ceil(amount * compute_installment(rate / 100, term) * 100) / 100,
    }
    _add_missing_values(columns, listing_months, rng)
    prepay_risk = 0.025 * (sub_grade - 10) + 0.15 * factors["demand"] + 0.1 * factors["wealth"]
    return columns, visible_risk + private_risk + unpriced_risk, prepay_risk


def _add_bureau_columns(columns: Columns, factors: dict[str, Array], rng: np.random.Generator) -> None:
    """Add the credit report's utilizations, counts, balances and months since events, driven by the latent factors."""
    loan_count = len(factors["wealth"])
    draw_noise = _make_noise_sampler(rng, loan_count)
    for name, offset in _UTILIZATION_OFFSETS.items():
        utilization = np.round(105 * expit(offset + 0.8 * factors["leverage"] + draw_noise(0.7)), 1)
        columns[name] = utilization.clip(max=100 + 5 * (offset >= 0))
    for factor, pairs in _COUNT_MEANS.items():
        for name, mean in _parse_pairs(pairs).items():
            scale = 1.0 if factor == "delinquency" else 0.4
            columns[name] = rng.poisson(mean * np.exp(scale * factors[factor] - scale**2 / 2)).astype(float)
    columns["num_sats"], columns["total_acc"] = columns["open_acc"], columns["open_acc"] + rng.poisson(12, loan_count)
    for name, median in _parse_pairs(_DOLLAR_MEDIANS).items():
        columns[name] = np.round(
            median * np.exp(0.4 * factors["wealth"] + 0.3 * factors["file_size"] + draw_noise(0.7))
        )
    for name, (median, never_share) in _MONTHS_SINCE.items():
        has_event = expit(-1.2 * factors["delinquency"] + draw_noise(1.2)) >= never_share if never_share else True
        columns[name] = np.where(
            has_event, np.round(median * np.exp(draw_noise(0.5) - 0.2 * factors["demand"])).clip(max=700), np.nan
        )


def _draw_terms(amount: Array, terms: Sequence[int], rng: np.random.Generator) -> Array:
    """Draw each loan's term in months. Larger amounts make longer terms more likely."""
    logit_offsets = 1.5 * (len(terms) / 2 - np.arange(1, len(terms)))[:, None]
    is_longer = rng.random(len(amount)) < expit(np.log(amount / 22_000) * 2 + logit_offsets)
    return np.sort(terms)[is_longer.sum(axis=0)]


def _add_missing_values(columns: Columns, listing_months: Array, rng: np.random.Generator) -> None:
    """Set NaN, in place, where a bureau column postdates the listing, and in 0.3% of each mean-filled column."""
    names = list(COLUMNS)
    bureau_index, newer_index = names.index("mths_since_last_major_derog"), names.index("mths_since_rcnt_il")
    for index, name in enumerate(names[bureau_index:], bureau_index):
        first_month = parse_month(COLUMNS[names[newer_index if index >= newer_index else bureau_index]].since)
        columns[name][listing_months < first_month] = np.nan
    for name in names:
        if COLUMNS[name].fill is FillRule.MEAN and name != "earliest_cr_line":
            columns[name][rng.random(len(listing_months)) < 0.003] = np.nan
