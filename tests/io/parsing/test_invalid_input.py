"""Files that are wholly or partly invalid."""

import gzip
import zipfile

import pytest

import lcmodels as lc
from lcmodels.io.tabular import limits
from samples import make_loan_frame, read_as_book, write_csv


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name,age\nAda,36\n", "does not look like LendingClub or Prosper loans"),
        (b"loan_amnt,term,int_rate,grade\n", "no rows"),
        (b"loan_amnt,term,grade,dti\n1000,36,A,10\n", "no values for int_rate"),
        (b'{"errors": []}', "no list of records"),
        (b"PK\x03\x04 cut", "damaged or cut short"),
        (gzip.compress(b"loan_amnt,term\n" * 999)[:40], "damaged or cut short"),
        (b"LoanId,NoteId,Grade,Status\n1,2,A1,Current\n", "holdings"),
        (b"Amount Requested,Application Date,State\n1000,2015-01-01,CA\n", "declined applications"),
        (b"loan_amnt,term,int_rate,grade,list_d\n1000,36,9,A,03/04/2015\n", "day or the month first"),
        (b",".join(b"c%d" % index for index in range(2001)) + b"\n1", "2,000 columns"),
    ],
    ids=range(11),
)
def test_invalid_file_error_names_the_file(tmp_path, content, message):
    (tmp_path / "mine.csv").write_bytes(content)
    with pytest.raises(lc.InputError, match=f"mine.csv.*{message}"):
        lc.read_loans(tmp_path / "mine.csv")


def test_invalid_cells_are_reported(tmp_path):
    table = make_loan_frame(700)
    table.loc[3, "annual_inc"], table.loc[650, "addr_state"], table.loc[690, "dti"] = "lots", "12", "high"
    table.loc[9, "int_rate"] = None
    book = read_as_book(table, tmp_path)
    cells = {(cell.row, cell.column, cell.value) for cell in book.files[0].bad_cells}
    assert cells >= {(5, "annual_inc", "lots"), (652, "addr_state", "12"), (692, "dti", "high")}
    assert (len(book.loans), book.files[0].rows_left_out) == (699, {"no readable int_rate": 1})


@pytest.mark.parametrize(
    ("column", "value"), [("addr_state", "945xx"), ("annual_inc", "RENT"), ("issue_d", "Verified")]
)
def test_mostly_unreadable_column_is_refused(tmp_path, column, value):
    with pytest.raises(lc.InputError, match=f"{column} is mostly unreadable; row 2 has '{value}'"):
        read_as_book(make_loan_frame(50).assign(**{column: value}), tmp_path)


def test_installment_mismatch_is_refused_only_in_majority(tmp_path):
    table = make_loan_frame(50)
    table.loc[:2, "installment"] = "1"
    assert len(read_as_book(table, tmp_path).loans) == 50
    with pytest.raises(lc.InputError, match="installment do not follow"):
        read_as_book(table.assign(installment="1"), tmp_path)


@pytest.mark.parametrize("has_ids", [True, False])
def test_overlapping_files_keep_latest_snapshot(tmp_path, has_ids):
    new = make_loan_frame(300)
    old = new[:100].assign(loan_status="Current", last_pymnt_d="Jan-2019", last_credit_pull_d="Jan-2019")
    book = lc.read_loans(
        [write_csv(old if has_ids else old.assign(id=None), tmp_path, "old.csv"), write_csv(new, tmp_path)]
    )
    assert (len(book.loans), book.duplicate_count) == (300, 100)
    assert book.loans["defaulted"].sum() == (new["loan_status"] == "Charged Off").sum()


def test_blank_rows_do_not_count_as_loans(tmp_path):
    path = write_csv(make_loan_frame(17), tmp_path)
    path.write_text(path.read_text() + ("," * 150 + "\n") * 20_000)
    book = lc.read_loans(path)
    assert len(book.loans) == 17
    with pytest.raises(lc.InputError, match="too few to train"):
        lc.train(book)


def test_listing_cannot_be_trained_on_or_merged_with_history(listing, listing_file, history_file):
    with pytest.raises(lc.InputError, match="is a listing"):
        lc.train(listing)
    with pytest.raises(lc.InputError, match="Load them separately"):
        lc.read_loans([listing_file, history_file])


@pytest.mark.parametrize("suffix", ["csv", "gz", "zip", "parquet"])
@pytest.mark.parametrize(
    ("limit", "value", "message"), [("MAX_UNPACKED_BYTES", 20_000, "unpacked"), ("MAX_ROWS", 100, "100 rows")]
)
def test_size_limits(tmp_path, monkeypatch, suffix, limit, value, message):
    table, path = make_loan_frame(400), tmp_path / f"loans.{suffix}"
    table.to_parquet(path) if suffix == "parquet" else table.to_csv(path, index=False)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(lc.InputError, match=f"past the limit of .*{message}"):
        lc.read_loans(path)


def test_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../loans.csv", b"0" * 2**23)
    with pytest.raises(lc.InputError, match="one byte over and over"):
        lc.read_loans(tmp_path / "bomb.zip")
