import gzip
import io

import numpy as np
import polars as pl
import pytest

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.loans.lenders.builtin import LENDING_CLUB


def test_late_loans_default_at_roll_rate():
    loans = pl.concat(
        batch.rows.select("loan_status", never_pays=batch.truth.total_payment_count == batch.truth.paid_count)
        for batch in simulate_batches(100_000)
    )
    statuses = ["In Grace Period", "Late (16-30 days)", "Late (31-120 days)"]
    for status, roll_rate in zip(statuses, LENDING_CLUB.servicing.roll_rates, strict=True):
        never_pays = loans.filter(loan_status=status)["never_pays"]
        assert never_pays.mean() == pytest.approx(roll_rate, abs=3 * never_pays.std() / len(never_pays) ** 0.5)


def test_true_outcomes_match_rows():
    batch = next(simulate_batches(5_000, terms=(12, 48, 84)))
    rows, truth = batch.rows.to_pandas(), batch.truth
    assert batch.default_hazard.shape == (84, 5_000)
    assert set(rows["term"]) == {" 12 months", " 48 months", " 84 months"}
    is_charged_off, is_repaid = (rows["loan_status"] == status for status in ("Charged Off", "Fully Paid"))
    assert truth.is_default[is_charged_off].all() and not truth.is_default[is_repaid].any()
    assert truth.defaulted_balance[is_charged_off] == pytest.approx(
        (rows["loan_amnt"] - rows["total_rec_prncp"])[is_charged_off], abs=0.01
    )
    is_recovered = is_charged_off & (truth.age >= truth.total_payment_count + 8)
    net_recovery = rows["recoveries"] - rows["collection_recovery_fee"]
    assert truth.recovery[is_recovered] == pytest.approx(net_recovery[is_recovered], abs=0.01)


def test_holdings_are_pro_rata_notes():
    notes = next(simulate_batches(500, holdings=True)).rows
    assert notes["LoanId"].n_unique() == 500 < notes["NoteId"].n_unique() == len(notes)
    loan_amount = notes["out_prncp"] + notes["total_rec_prncp"]
    is_current = (notes["Status"] == "Current").to_numpy()
    assert np.allclose(
        (notes["PrincipalRemaining"] / notes["Invested"]).filter(is_current),
        (notes["out_prncp"] / loan_amount).filter(is_current),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    "options", [{"lender": "Upstart"}, {"listing": True, "holdings": True}, {"terms": (36, 360)}], ids=str
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(lc.InputError):
        next(simulate_batches(10, **options))


@pytest.mark.parametrize("lender", ["LendingClub", "Prosper"])
@pytest.mark.parametrize("kind", ["history", "listing", "holdings"])
def test_every_layout_is_recognized_as_simulated(lender, kind, tmp_path):
    lc.simulate(path := tmp_path / "loans.csv", 300, kind == "listing", holdings=kind == "holdings", lender=lender)
    book = lc.read_loans(path)
    assert (book.kind, book.lender.name, book.simulated, len(book.loans)) == (kind, lender, True, 300)


def test_path_and_binary_file_get_same_rows(tmp_path):
    lc.simulate(buffer := io.BytesIO(), 50)
    lc.simulate(str(tmp_path / "loans.csv"), 50)
    lc.simulate(tmp_path / "loans.csv.gz", 50)
    assert (tmp_path / "loans.csv").read_bytes() == buffer.getvalue()
    assert gzip.decompress((tmp_path / "loans.csv.gz").read_bytes()) == buffer.getvalue()


@pytest.mark.parametrize(("name", "lender"), [("loans.csv.gz", "Upstart"), ("loans.xlsx", "Prosper")])
def test_failure_leaves_existing_file(tmp_path, name, lender):
    (path := tmp_path / name).write_bytes(b"old")
    with pytest.raises(lc.InputError):
        lc.simulate(path, 50, lender=lender)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: b"old"}
