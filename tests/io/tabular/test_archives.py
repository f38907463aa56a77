"""Zip archives with several members, and paginated API responses."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

import lcmodels as lc
from lcmodels.io.parsing.column_names import read_column_names
from lcmodels.io.tabular import limits
from samples import make_loan_frame

DOWNLOADS = Path(__file__).parents[2] / "cases" / "downloads"
DECLINED = b"Amount Requested,Application Date,Risk_Score,State\n" + b"1000,2015-01-01,650,CA\n" * 60_000


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def make_csv(loan_count, seed=0):
    return make_loan_frame(loan_count, seed=seed).to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("01_kaggle_archive.zip", ["csv.gz holds declined", "csv holds declined", "csv is a copy of"]),
        ("02_accepted.csv.gz.zip", []),
        ("10_archive_with_dictionary.zip", ["LCDataDictionary.xlsx holds no loans"]),
    ],
)
def test_kaggle_archives_are_read_once(name, skipped):
    book = lc.read_loans(DOWNLOADS / name)
    (report,) = book.files
    assert (len(book.loans), book.duplicate_count) == (60, 0)
    assert all(text in " ".join(report.notes) for text in skipped)
    assert "loan_status" in read_column_names(DOWNLOADS / name)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", [DECLINED, b"a,b,c,d\n" + b"1,2,3,4\n" * 60_000], ids=["declined", "unknown"])
def test_skipped_members_do_not_count_against_limits(tmp_path, monkeypatch, order, other):
    loans = make_csv(100)
    members = {"a/other.csv": other, "other.gz": gzip.compress(other), "a/x.csv": loans, "x.gz": gzip.compress(loans)}
    monkeypatch.setattr(limits, "MAX_ROWS", 150)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", len(loans) + 1)
    book = lc.read_loans(write_zip(tmp_path / "all.zip", dict(list(members.items())[::order])))
    assert (book.file_names, book.duplicate_count) == (["all.zip: x.gz"], 0)


def test_members_keep_order_and_share_size_limit(tmp_path, monkeypatch):
    first, second = make_csv(100), make_csv(100, seed=1)
    path = write_zip(tmp_path / "a.zip", {"1.csv": first, "2.gz": gzip.compress(second), "empty.txt": " "})
    assert lc.read_loans(path).file_names == ["a.zip: 1.csv", "a.zip: 2.gz"]
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", len(first) + len(second) - 1)
    with pytest.raises(lc.InputError, match="past the limit"):
        lc.read_loans(write_zip(tmp_path / "b.zip", {"1.csv": first, "2.gz": gzip.compress(second)}))


def test_archive_without_loans_names_its_content(tmp_path):
    with pytest.raises(lc.InputError, match="holds declined applications"):
        lc.read_loans(write_zip(tmp_path / "a.zip", {"a.csv": DECLINED, "a.gz": gzip.compress(DECLINED)}))


@pytest.mark.parametrize("content", [b"", b" \n", gzip.compress(b"")])
@pytest.mark.parametrize("other_members", [{}, {"declined.csv": DECLINED}])
def test_error_names_empty_member(tmp_path, content, other_members):
    with pytest.raises(lc.InputError, match=r"accepted\.csv (is empty|holds no table)|a\.zip is empty"):
        lc.read_loans(write_zip(tmp_path / "a.zip", {"accepted.csv": content, **other_members}))


def test_empty_member_does_not_prevent_reading(tmp_path):
    book = lc.read_loans(write_zip(tmp_path / "a.zip", {"data/": "", "data/_SUCCESS": "", "data/a.csv": make_csv(30)}))
    assert (len(book), book.file_names) == (30, ["a.zip"])


def test_truncated_gzip_member_is_rejected(tmp_path):
    with pytest.raises(lc.InputError, match="damaged or cut short"):
        lc.read_loans(write_zip(tmp_path / "a.zip", {"a.gz": gzip.compress(make_csv(100))[:-200]}))


def test_single_page_warns():
    (warning,) = lc.read_loans(DOWNLOADS / "03_prosper_notes_page_1_of_16.json").warnings
    assert "25 of 400" in warning


@pytest.mark.parametrize(("offsets", "expected"), [([0, 10], "20 of 25"), ([0, 10, 10], "20 of 25"), ([0, 10, 20], "")])
def test_pages_warn_until_complete(tmp_path, offsets, expected):
    records = json.loads((DOWNLOADS / "03_prosper_notes_page_1_of_16.json").read_text())["result"]
    paths = [tmp_path / f"{index}.json" for index in range(len(offsets))]
    for path, offset in zip(paths, offsets, strict=True):
        path.write_text(json.dumps({"result": records[offset : offset + 10], "total_count": 25}))
    warnings = " ".join(lc.read_loans(paths).warnings)
    assert expected in warnings if expected else not warnings
