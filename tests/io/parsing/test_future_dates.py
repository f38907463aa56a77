import pandas as pd
import pytest

import lcmodels as lc
from samples import make_loan_frame, read_as_book


def test_column_of_future_dates_is_refused_as_such(tmp_path):
    next_month = (pd.Timestamp.now().to_period("M") + 1).strftime("%b-%Y")
    with pytest.raises(lc.InputError, match=f"issue_d has dates in the future; row 2 has '{next_month}'"):
        read_as_book(make_loan_frame(50).assign(issue_d=next_month), tmp_path)
