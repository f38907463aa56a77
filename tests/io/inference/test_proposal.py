"""Proposing, correcting and writing mappings."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

import lcmodels as lc
import tapes
from lcmodels.cli import main
from lcmodels.io.inference import corrections
from lcmodels.io.inference.fields import FieldStatus, assess_fields, find_unknown_status_words
from lcmodels.io.inference.statuses import parse_status_word
from lcmodels.io.inference.writing import to_toml
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.mapping_file import MappingError, load_lender, parse_lender
from lcmodels.loans.summary import build_overview
from lcmodels.resources import APP_DIRECTORY
from samples import make_loan_frame, write_csv

pytestmark = pytest.mark.slow

for_each_style = pytest.mark.parametrize("style", tapes.NAMED_STYLES, ids=lambda style: style.__name__)


@pytest.fixture(scope="module")
def loans(history_file):
    return pd.read_csv(history_file, dtype=str)


@pytest.fixture(scope="module")
def real_loans(data_directory):
    rows = pd.read_csv(data_directory / "history/LoanStats3a.csv.zip", skiprows=1, dtype=str)
    return rows[rows["loan_amnt"].notna()].drop(columns="desc").dropna(axis=1, how="all")


@pytest.fixture(scope="module")
def proposal(loans, tmp_path_factory):
    return lc.propose_mapping(write_csv(tapes.upper_snake(loans), tmp_path_factory.mktemp("tape")), "Acme")


@pytest.fixture(scope="module")
def lender(proposal):
    return tapes.settle_proposal(proposal)


def make_pool(**columns):
    """Return 40 open loans at 12% over 36 months, with `columns` added or, where None, removed."""
    amount = 1000.0 + 250 * np.arange(40)
    pool = {"Loan Amount": amount, "Interest Rate": 12.0, "Term": 36, "Loan Age": 12, "Balance": amount * 0.7056}
    return pd.DataFrame({name: values for name, values in (pool | columns).items() if values is not None}, range(40))


@for_each_style
def test_renamed_real_loans_keep_their_return(real_loans, style, tmp_path):
    file = write_csv(style(real_loans), tmp_path)
    lender = tapes.settle_proposal(lc.propose_mapping(file))
    checks, book = lc.check_mapping(file, lender), lc.read_loans(file, lender=lender)
    assert checks.loans == 32_231
    assert checks.annualized_return == pytest.approx(0.0615, abs=0.0001)
    on_policy = real_loans[~real_loans["loan_status"].str.startswith(tapes.OFF_POLICY_PREFIX)]
    assert list(book.loans["grade"].cat.codes) == ["ABCDEFG".index(grade) for grade in on_policy["grade"]]
    if "fico_range_low" in book.loans:  # the score at listing, never the latest
        expected = tapes.parse_numbers(on_policy["fico_range_low"]).to_numpy()
        assert (book.loans["fico_range_low"] - expected).abs().max() <= 4


@for_each_style
def test_renamed_open_loans_read_as_the_original(loans, book, style, tmp_path):
    file = write_csv(style(loans), tmp_path)
    mapped = lc.read_loans(file, lender=tapes.settle_proposal(lc.propose_mapping(file)))
    expected_return = build_overview(book)["annualized_return"]
    assert build_overview(mapped)["annualized_return"] == pytest.approx(expected_return, abs=1e-4)
    assert list(mapped.loans["loan_status"]) == list(book.loans["loan_status"])
    for name in {"int_rate", "term", "loan_amnt", "annual_inc", "dti", "out_prncp"} & set(mapped.loans):
        assert mapped.loans[name].to_numpy() == pytest.approx(book.loans[name], rel=1e-4, abs=0.02, nan_ok=True)


def test_anonymous_columns_are_left_to_the_user(loans, tmp_path):
    tape = tapes.cryptic(loans.head(500))
    proposal = lc.propose_mapping(file := write_csv(tape, tmp_path))
    assert proposal.lender.columns == {}
    assert {assessment.status for assessment in assess_fields(proposal).values()} == {FieldStatus.OPEN}
    with pytest.raises(MappingError, match="is missing"):
        lc.read_loans(file, lender=proposal.lender)
    lender = proposal.lender
    for name in ("loan_amnt", "int_rate", "term", "installment"):
        column_name = next(other for other in tape if tape[other].equals(loans.head(500)[name]))
        lender = corrections.set_column(lender, proposal.tape, name, column_name)
    assert {assessment.status for assessment in assess_fields(proposal, lender).values()} == {FieldStatus.CONFIRMED}
    assert lc.check_mapping(file, lender).loans == 500


@pytest.mark.parametrize(
    ("columns", "field"),
    [
        ({"Term": [3, 5] * 20}, "term"),
        ({"Term": [30] * 30 + [60] * 10}, "term"),
        ({"Interest Rate": 1200}, "int_rate"),
        ({"Interest Rate": "fixed"}, "int_rate"),
        ({"Balance": None, "Outstanding Principal": 500.5, "Remaining Principal": 20.5}, "out_prncp"),
        ({"Interest Rate": None, "Interest": 10 + 2.5 * np.arange(40)}, "int_rate"),
        ({"Balance": None, "Funded Amount": 900, "Amount Remaining": 100 + 250 * np.arange(40)}, "out_prncp"),
        ({"Balance": 1e6 + 0.5}, "out_prncp"),
        ({"Monthly Payment": 3.5}, "installment"),
        ({"Delinquency Status": [0, 0, 1, 2] * 10}, "days_past_due"),
        ({"State": ["OK", "OK", "D1", "D16"] * 10}, "loan_status"),
        ({"Status": ["Current", "Unpaid"] * 20}, "loan_status"),
        ({"Status": ["Current", "Paid"] * 20}, "loan_status"),
        ({"Loan ID": ["A", "B"] * 20}, "snapshot"),
        ({"Loan Amount": 1_000_000, "Balance": 705_601}, "loan_amnt"),
    ],
)
def test_doubtful_field_is_open_and_blocks_reading(columns, field, tmp_path):
    proposal = lc.propose_mapping(file := write_csv(make_pool(**columns), tmp_path))
    assert assess_fields(proposal)[field].status is FieldStatus.OPEN
    assert "addr_state" not in proposal.lender.columns
    assert not lc.check_mapping(file, proposal.lender).is_readable
    assert main(["map", str(file), "--out", str(out := tmp_path / "open.toml")]) == 0
    assert load_lender(out) == structs.replace(proposal.lender, name="open")
    assert main(["inspect", str(file), "--lender", str(out)]) == 2


def test_dismissing_a_contradicted_installment_settles_the_mapping(tmp_path):
    proposal = lc.propose_mapping(file := write_csv(make_pool(**{"Monthly Payment": 3.5}), tmp_path))
    with pytest.raises(MappingError) as raised:
        lc.save_mapping(proposal.lender)
    assert raised.value.keys == ("unsettled",)
    forced = corrections.set_column(proposal.lender, proposal.tape, "installment", "Monthly Payment")
    assert assess_fields(proposal, forced)["installment"].status is FieldStatus.CONTRADICTED
    assert not lc.check_mapping(file, forced).is_readable
    assert lc.check_mapping(file, corrections.set_column(forced, proposal.tape, "installment", None)).loans == 40


def test_installment_settles_units_and_confirms_fields(tmp_path):
    pool = make_pool(**{"Term": 3, "Interest Rate": 1200})
    pool["Instalment"] = (pool["Loan Amount"] * 0.0332143).round(2)
    proposal = lc.propose_mapping(write_csv(pool, tmp_path))
    units = [proposal.lender.get_column_sources(name)[0].unit for name in ("term", "int_rate")]
    assert units == ["years", "basis points"]
    assessments = assess_fields(proposal)
    assert (assessments["term"].status, assessments["age"].status) == (FieldStatus.CONFIRMED, FieldStatus.NAME_ONLY)


def test_total_paid_settles_units(tmp_path):
    pool = make_pool(**{"Interest Rate": 1200})
    pool["Total Paid"] = 12 * (pool["Loan Amount"] * 0.0332143).round(2)
    pool["Loan Amount"] *= 100
    lender = lc.propose_mapping(write_csv(pool, tmp_path)).lender
    units = [lender.get_column_sources(name)[0].unit for name in ("loan_amnt", "int_rate", "total_pymnt")]
    assert units == ["cents", "basis points", "dollars"]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        *(("P I F", "paid"), ("CHGOFF", "charged_off"), ("Arrears16To30", "late"), ("30+ DPD", "very_late")),
        *(("1-15 Days  Late", "grace"), ("90 days past due", "very_late"), ("RepaidOutsidePolicy", "off_policy")),
        *((word, None) for word in ("Unpaid", "Not paid", "DQ1", "DQ3", "30 DPD", "Late", "1-2 months late", "OK")),
        *((word, None) for word in ("Closed", "Sold", "Non-performing", "Inactive", "D16", "1")),
    ],
)
def test_only_plain_status_words_are_proposed(word, expected):
    assert parse_status_word(word) == expected


@pytest.mark.parametrize("column_name", ["FICO", "Credit score", "F7", "Current FICO", "FICO_EOT"])
def test_latest_score_is_never_a_feature(loans, column_name, tmp_path):
    tape = tapes.abbreviated(loans).drop(columns="orig_fico").rename(columns={"cur_fico": column_name})
    assert lc.propose_mapping(write_csv(tape, tmp_path)).lender.other_columns[column_name] == "unused"


def test_custom_feature_needs_marking_and_outcome_is_flagged(proposal, lender):
    def get_features(lender):
        return set(select_listing_columns(lc.read_loans(proposal.tape.path, lender=lender).loans))

    def join_doubts(lender):
        findings = lc.check_mapping(proposal.tape.path, lender).findings
        return " ".join(check.text for check in findings if check.level != "ok")

    marked = corrections.set_custom_features(lender, proposal.tape, ["FICO_NOW"])
    assert get_features(marked) - get_features(lender) == {"table:FICO_NOW"}
    assert "FICO_NOW behaves like an outcome" in join_doubts(marked)
    assert not join_doubts(lender)
    mistaken = corrections.set_column(lender, proposal.tape, "fico_range_low", "FICO_NOW")
    assert "FICO_NOW behaves like an outcome" in join_doubts(mistaken)


def test_bare_tape_is_read_as_holdings(book, tmp_path):
    held = book.loans[book.loans["loan_status"] == "Current"].reset_index()
    age = held["snapshot"].array.asi8 - held["issue_d"].array.asi8
    columns = [held["out_prncp"], held["int_rate"], held["term"], age, "T" + (7 - held["grade"].cat.codes).astype(str)]
    column_names = ["Exposure", "Gross Coupon", "Orig Term", "MOB", "Risk Band"]
    file = write_csv(pd.DataFrame(dict(zip(column_names, columns, strict=True))), tmp_path)
    lender = lc.propose_mapping(file).lender
    assert list(map(lender.get_column_name, ("out_prncp", "int_rate", "term", "age", "grade"))) == column_names
    assert lender.grades == ("T7", "T6", "T5", "T4", "T3", "T2", "T1")
    assert lc.read_loans(file, lender=lender).kind == "holdings"


def test_status_and_grade_outside_the_sample_are_found(tmp_path):
    tape = tapes.camel_case(make_loan_frame(12_000))
    tape.loc[1, ["AccountStatus", "RiskTier"]] = "Cancelled", "Tin"
    tape.loc[3, "AccountStatus"] = "Sold"
    proposal = lc.propose_mapping(write_csv(tape, tmp_path))
    assert not proposal.tape.is_complete
    assert proposal.lender.statuses.never_issued == ("Cancelled",) and "Tin" in proposal.lender.grades
    assert find_unknown_status_words(proposal.lender, proposal) == ["Sold"]


def test_corrections_update_dependent_settings(proposal, lender):
    tape = proposal.tape
    unmapped = corrections.set_column(proposal.lender, tape, "loan_status", None)
    assert unmapped.other_columns["DISPOSITION"] == "unused" and not unmapped.statuses.charged_off
    assert corrections.set_column(unmapped, tape, "loan_status", "DISPOSITION") == proposal.lender
    assert corrections.set_grade_order(lender, lender.grades[::-1]).sub_grades[:2] == ("V-1", "V-2")
    with pytest.raises(lc.InputError, match="lacks V"):
        corrections.set_grade_order(lender, lender.grades[:-1])
    assert not lc.check_mapping(tape.path, corrections.set_unit(lender, "int_rate", "fraction")).is_readable
    assert "LOSS" in lc.check_mapping(tape.path, corrections.set_status(lender, "LOSS", None)).findings[0].text


def test_map_command_writes_a_usable_mapping(loans, tmp_path, capsys):
    file, out = str(write_csv(tapes.camel_case(loans), tmp_path)), tmp_path / "Acme.toml"
    assert main(["map", file, "--out", str(out)]) == 0
    notes = capsys.readouterr().err
    assert "a fee of 1% of each payment" in notes and "term = TenorYears. Matched by name only." in notes
    assert load_lender(out) == lc.propose_mapping(file, "Acme").lender
    assert main(["inspect", file]) == 2
    assert main(["inspect", file, "--lender", str(out)]) == 0


def test_saved_mapping_reads_the_next_file(lender, tmp_path):
    lc.save_mapping(lender)
    book = lc.read_loans(write_csv(tapes.upper_snake(make_loan_frame(300, seed=1)), tmp_path))
    assert book.lender.name == "Acme" and book.simulated
    for name in ("acme", "Prosper"):
        with pytest.raises(lc.InputError, match="already"):
            lc.save_mapping(structs.replace(lender, name=name))


def test_file_text_cannot_inject_toml(tmp_path):
    text = 'a "b"\n[servicing]\npayment_fee = 0.2 # \\ \x7f \x1b 😀'
    tape = tapes.abbreviated(make_loan_frame(300)).assign(**{text: text})
    tape.loc[0, "stat"] = text
    proposal = lc.propose_mapping(write_csv(tape, tmp_path), name=text)
    toml = to_toml(proposal.lender, proposal)
    assert tomllib.loads(toml)["servicing"]["payment_fee"] == 0.01
    assert parse_lender(toml, "odd.toml") == proposal.lender


def test_documented_example_is_valid():
    example = (APP_DIRECTORY / "docs/lenders.md").read_text("utf-8").split("```toml")[1].split("```")[0]
    lender = parse_lender(example, "example.toml")
    assert load_lender(lc.save_mapping(lender)) == lender


@pytest.mark.parametrize("builtin", BUILTIN_LENDERS, ids=lambda lender: lender.name)
def test_builtin_lender_round_trips_as_format_1(builtin):
    assert tomllib.loads(to_toml(builtin))["format"] == 1
    assert parse_lender(to_toml(builtin), "builtin.toml") == builtin
