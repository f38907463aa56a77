"""A blank "months since" value means "never" if the column was collected, and is missing otherwise."""

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc


@pytest.mark.parametrize(
    ("issue_month", "marker", "expected"),
    [
        ("Mar-2019", None, [np.inf, np.inf]),
        ("Mar-2011", 3, [np.inf, np.inf]),
        ("Mar-2011", None, [np.nan, np.nan]),
        ("Dec-2015", 3, [np.inf, np.nan]),  # The partial rollout of mths_since_rcnt_il.
    ],
)
def test_marker_columns_override_the_date(issue_month, marker, expected):
    names = ["mths_since_recent_inq", "mths_since_rcnt_il"]
    frame = pd.DataFrame(
        {"loan_amnt": 5_000, "term": 36, "int_rate": 12.5, "grade": "B", "issue_d": [issue_month, "Mar-2019"]}
        | {name: [marker, 2] for name in ("num_rev_accts", "open_acc_6m")}
        | {name: [None, 7] for name in names}
    )
    np.testing.assert_array_equal(lc.read_loans(frame).loans[names].to_numpy(float)[0], expected)
