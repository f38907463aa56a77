"""The 3-year Treasury yield as an input of scores, and its disclosure."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.finance.series.rates import load_series
from lcmodels.io.treasury import read_treasury
from samples import read_csv_as_text

pytestmark = pytest.mark.slow

THREE_DATES = Path(__file__).parents[1] / "cases" / "downloads" / "07_listing_three_dates.csv"
DAILY_YIELDS = """Date,"1 Mo","3 Yr","5 Yr"
01/05/2026,4.3,5.50,4.0
01/06/2026,4.3,N/A,4.0
10/02/2025,4.3,3.00,4.0
10/01/2025,4.3,2.00,4.0
"""


@pytest.fixture
def yield_file(tmp_path):
    (path := tmp_path / "daily rates.csv").write_text(DAILY_YIELDS)
    return path


@pytest.fixture
def tape(tmp_path):
    """Loans whose previous month is in the bundled series, in DAILY_YIELDS, and in neither."""
    header = "id,loan_amnt,term,int_rate,grade,issue_d,out_prncp,loan_status,last_credit_pull_d\n"
    months = ["Jun-2024", "Nov-2025", "Apr-2026"]
    rows = [f"{index},10000,60,13.5,C,{month},8000,Current,Jun-2026\n" for index, month in enumerate(months, 1)]
    (path := tmp_path / "tape.csv").write_text(header + "".join(rows))
    return path


def get_scores(ranking):
    return ranking.table.sort_index()[["expected_return", "default_probability"]].to_numpy()


def get_prices(model, tape, treasury):
    return lc.value(model, tape, 0.08, treasury=treasury).loan_prices


def shift_dates(frame, year_count):
    columns = frame[["list_d", "earliest_cr_line"]].items()
    return frame.assign(
        **{
            name: dates.str.replace(r"\d{4}", lambda year: str(int(year[0]) + year_count), regex=True)
            for name, dates in columns
        }
    )


@pytest.mark.parametrize("first_shift", [-3, -1])  # From March 2019: 2016 against 2024, and 2018 against 2026.
def test_eight_year_shift_changes_no_score_at_given_yield(starter, listing_file, first_shift):
    frames = [shift_dates(read_csv_as_text(listing_file), shift) for shift in (first_shift, first_shift + 8)]
    np.testing.assert_array_equal(*(get_scores(lc.rank(starter, frame, treasury=0.04)) for frame in frames))
    assert not np.array_equal(*(get_scores(lc.rank(starter, frame)) for frame in frames))


def test_given_yield_applies_to_dated_and_undated_listings(starter, yield_file):
    ranking = lc.rank(starter, THREE_DATES, treasury=0.0409)  # The yield of March 2023.
    assert get_scores(ranking) == approx(np.tile(get_scores(lc.rank(starter, THREE_DATES))[0], (3, 1)))
    assert "4.09% (as given)" in ranking.assumptions["Treasury"]
    assert not any("Treasury" in note for note in ranking.notes)
    from_file = lc.rank(starter, THREE_DATES, treasury=yield_file)
    np.testing.assert_array_equal(get_scores(from_file), get_scores(lc.rank(starter, THREE_DATES, treasury=0.055)))
    assert "5.50% (of 2026-01-05, from daily rates.csv) stands in for 1 later loan" in " ".join(from_file.notes)


def test_released_scores_are_kept():
    model = lc.load_model(next((THREE_DATES.parents[2] / "frozen/format_2/strategies").glob("*.lcm")))
    scores = get_scores(lc.rank(model, THREE_DATES))[[0, 2], 0]
    assert scores == approx([0.091314, 0.069339], abs=1e-6)  # As the last release scored them.


def test_substitutes_are_disclosed(starter):
    ranking = lc.rank(starter, THREE_DATES)
    for text in (" ".join(lc.order(ranking, lc.Mandate(100)).notes), ranking.assumptions["Treasury"]):
        assert "3.82% (of 2025-07, the series' last) stands in for 1 later loan" in text
        assert "1.11% (the mean for the model's training loans up to 2018-10) stands in for 1 undated loan" in text


def test_reasons_and_order_use_given_yield(starter):
    ranking = lc.rank(starter, THREE_DATES, lc.Strategy(top=1), treasury=0.06)
    assert len(ranking.with_reasons()[["raised_by", "lowered_by"]].drop_duplicates()) == 1
    assert lc.order(ranking, lc.Mandate(75)).expected_return == approx(get_scores(ranking)[0, 0], abs=1e-5)


def test_seasoned_loans_keep_their_listing_months_yield(starter, tape, yield_file):
    default, high, from_file = (get_prices(starter, tape, treasury) for treasury in (None, 0.055, yield_file))
    assert default[0] == high[0] == from_file[0]
    assert (high[1:] > default[1:]).all()
    assert from_file[1] == approx(get_prices(starter, tape, 0.025)[1])  # The file's mean of October 2025.
    assert from_file[2] == approx(high[2])


def test_valuation_discloses_substitutes(starter, tape, yield_file):
    summary = lc.value(starter, tape, 0.08).summary()
    for text in (" ".join(summary["notes"]), summary["assumptions"]["Treasury"]):
        assert "3.82% (of 2025-07, the series' last) stands in for 2 later loans" in text
    valuation = lc.value(starter, tape, 0.08, treasury=yield_file)
    assert valuation.treasury == approx(0.055)
    assert "(of 2026-01-05, from daily rates.csv) stands in for that of 2026-06" in " ".join(valuation.notes)


def test_quote_is_truncated_at_valuation_month(yield_file):
    quote = read_treasury(yield_file)
    assert quote.truncate_after(pd.Period("2025-12").ordinal).rate == approx(0.03)
    assert quote.truncate_after(pd.Period("2025-09").ordinal) is None


@pytest.mark.parametrize("command", ["order", "value"])
@pytest.mark.parametrize("uses_file", [False, True])
def test_report_command_reproduces_yield(command, uses_file, tape, yield_file, tmp_path, capfd):
    arguments = [str(THREE_DATES), "--budget=75"] if command == "order" else [str(tape), "--yield=0.08"]
    report = tmp_path / "report.html"
    assert main([command, *arguments, f"--treasury={yield_file if uses_file else 0}", f"--report={report}"]) == 0
    expected_output, content = capfd.readouterr().out, html.unescape(report.read_text())
    assert ("5.50% (of 2026-01-05" if uses_file else "0.00% (as given)") in content
    assert main(shlex.split(re.search(rf"lcmodels ({command} [^<]*)", content)[1])) == 0
    assert capfd.readouterr().out == expected_output


def test_commands_disclose_substitute(tape, capfd):
    assert main(["rank", str(THREE_DATES)]) == 0
    assert re.search(r"(?s)3\.82% \(of 2025-07.*--treasury", capfd.readouterr().err)
    assert main(["value", str(tape), "--json"]) == 0
    assert "2025-07" in json.loads(capfd.readouterr().out)["assumptions"]["Treasury"]


def test_output_cannot_overwrite_yield_file(yield_file):
    assert main(["rank", str(THREE_DATES), f"--treasury={yield_file}", f"--out={yield_file}"]) == 2
    assert yield_file.read_text() == DAILY_YIELDS


def test_estimator_uses_yield_only_to_predict(book):
    frame = pd.read_csv(THREE_DATES)
    model = lc.CashFlowModel(trees=2, max_loans=2000, treasury=0.04).fit(book)
    assert np.ptp(model.predict(frame)) == approx(0, abs=1e-8)
    baseline = lc.CashFlowModel(trees=2, max_loans=2000).fit(book)
    np.testing.assert_array_equal(model.set_params(treasury=None).predict(frame), baseline.predict(frame))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Date,5 Yr\n01/05/2026,4\n", "needs the columns Date and 3 Yr"),
        ("Date,3 Yr\n01/05/2026,\n", "no values in the column 3 Yr"),
        ("Date,3 Yr\n01/05/2026,4\n31/01/2026,4\n", "row 3: Date is '31/01/2026'"),
        ("Date,3 Yr\n01/05/2026,386\n", "row 2: 3 Yr is '386'"),
    ],
)
def test_invalid_file_is_rejected(content, message, yield_file):
    yield_file.write_text(content)
    with pytest.raises(lc.InputError, match=message):
        read_treasury(yield_file)


@pytest.mark.parametrize("treasury", [4, np.nan, True, [0.04], "missing.csv"])
def test_invalid_yield_is_rejected(starter, treasury):
    with pytest.raises(lc.InputError, match=r"treasury|missing\.csv"):
        lc.rank(starter, THREE_DATES, treasury=treasury)


def test_bundled_series_are_consecutive():
    for name in ("treasury_3y", "treasury_5y"):
        months, _ = load_series(name)
        assert months.tolist() == list(range(pd.Period("2000-01").ordinal, pd.Period("2025-08").ordinal))
