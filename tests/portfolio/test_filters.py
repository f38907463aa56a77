import shlex

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lcmodels as lc
from lcmodels.cli.arguments import build_parser
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.portfolio.filters import apply_filters, parse_filter
from lcmodels.reports.commands import format_command, format_filter

EQUIVALENT_EXPRESSIONS = {
    "state!=CA": "addr_state != 'CA'",
    "State <> ca, NY": "addr_state not in ('CA', 'NY')",
    "grade=b,C": "grade in ('B', 'C')",
    "grade=B3": "sub_grade == 'B3'",
    "grade=A,B3": "grade == 'A' or sub_grade == 'B3'",
    "grade<=C": "grade <= 'C'",
    "grade>B3": "sub_grade > 'B3'",
    "sub_grade=B..D": "'B' <= grade <= 'D'",
    "fico>=700": "fico_range_low >= 700",
    "fico>700": "fico_range_low > 700",
    "fico<700": "fico_range_low < 700",
    "fico==700": "fico_range_low == 700",
    "term!=36": "term == 60",
    "term=36,60": "term > 0",
    "int_rate<=12%": "int_rate <= 0.12",
    "revol_util=..0.5": "revol_util <= 0.5",
    "annual_inc!=50000..90000": "annual_inc < 50000 or annual_inc > 90000",
    "purpose=Credit card refinancing": "purpose == 'credit_card'",
    "emp_length>=9 years": "emp_length in ('9 years', '10+ years')",
    "emp_length=< 1 year": "emp_length == '< 1 year'",
}


@pytest.mark.parametrize(("text", "expression"), EQUIVALENT_EXPRESSIONS.items())
def test_filter_matches_expression_and_round_trips(listing, text, expression):
    loans = listing.loans
    parsed = parse_filter(text, loans)
    assert parsed.get_mask(loans).tolist() == loans.eval(expression).tolist()
    assert parsed.get_mask(loans).sum() > 0
    assert (apply_filters(loans, [parse_filter(format_filter(parsed), loans)]) == parsed.get_mask(loans)).all()


@pytest.mark.parametrize(
    "text",
    [
        *["total_pymnt=1..", "grade=Z", "grade=B9", "state=XX", "purpose!=debt_consolidaton", "purpose>car"],
        *["int_rate=10..15", "revol_util=..50", "bc_util>40", "dti=", "dti=0.3..0.1", "dti=nan", "dti=>0.2"],
        *["dti=<0.2", "state~CA", "state", "annual_inc=50,000", "annual_inc>50,000", "fico≥700", "fico>=high"],
        *["{", '{"field": "dti", "above": 1}'],
    ],
)
def test_invalid_filter_is_rejected(listing, text):
    with pytest.raises(lc.InputError):
        parse_filter(text, listing.loans).get_mask(listing.loans)


def test_percent_bounds_are_rejected_and_missing_values_never_pass(listing):
    with pytest.raises(lc.InputError, match="fractions"):
        lc.Filter("dti", high=20)
    loans_without_dti = listing.loans.copy().assign(dti=np.nan)
    assert not any(
        lc.Filter("dti", high=0.2, exclude=exclude).get_mask(loans_without_dti).any() for exclude in (False, True)
    )


@st.composite
def generate_filter(draw):
    flags = {"exclude": draw(st.booleans()), "strict": draw(st.booleans())}
    if draw(st.booleans()):
        field = draw(st.sampled_from(["grade", "purpose", "emp_length", "term", "dti", CUSTOM_PREFIX + "a=b"]))
        value = st.sampled_from(["B", "car", "< 1 year", "10+ years", "36", "a,b", "1..2", " x"]) | st.text(max_size=4)
        return lc.Filter(field, draw(st.none() | st.lists(value, max_size=3).map(tuple)), **flags)
    field = draw(st.sampled_from(["dti", "annual_inc", "term", "earliest_cr_line", CUSTOM_PREFIX + "score"]))
    number = st.floats(max_value=2) if field == "dti" else st.floats(allow_nan=False) | st.integers(-200, 700)
    low, high = (draw(st.sampled_from([None, bound])) for bound in sorted(draw(st.tuples(number, number))))
    return lc.Filter(field, low=low, high=high, **flags)


@pytest.mark.slow
@settings(max_examples=500)
@given(generate_filter())
@example(lc.Filter("dti", high=0.2, strict=True, exclude=True))
def test_every_filter_round_trips_through_a_command_line(listing, original):
    command = format_command("rank", ["listing.csv"], [("filter", format_filter(original))])
    arguments = build_parser().parse_args(shlex.split(command)[1:])
    assert [parse_filter(text, listing.loans) for text in arguments.filter] == [original]
