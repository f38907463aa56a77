"""Parsing text, JSON and workbooks into cells."""

import json
import os
import zipfile
from itertools import islice

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import lcmodels as lc
from lcmodels.io.tabular.cells import read_cells
from lcmodels.io.tabular.opener import open_sheets
from lcmodels.progress import ignore_progress
from samples import make_loan_frame, write_csv

HEADER = "name,job,size,weight,note\n"


def make_rows(row_count):
    return "".join(f"n{row},fitter,{row},7500,x\n" for row in range(row_count))


def parse_content(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    with open_sheets(path, lambda name: name == "size") as (sheet,):
        return read_cells(
            sheet, {"2": pl.Float64, "3": pl.Float64}, {"0": pl.String, "1": pl.String}, False, ignore_progress
        )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("row_count", [2, 20_000])
def test_encodings(tmp_path, encoding, row_count):
    cells = parse_content(
        tmp_path, f"{HEADER}{make_rows(row_count)}z,Café – “Zoë”,£1\u00a0000,–5 €,x\n".encode(encoding)
    )
    assert (cells.texts["1"][-1], cells.numbers["2"][-1], cells.numbers["3"][-1]) == ("Café – “Zoë”", 1000, -5)


@pytest.mark.parametrize("row_count", [0, 900])
@pytest.mark.parametrize("repeat_count", [1, 2])
def test_quote_inside_unquoted_cell_is_literal(tmp_path, row_count, repeat_count):
    stray_quote_rows = 'p,6" pipe fitter,1,2,x\n' + make_rows(3)
    cells = parse_content(
        tmp_path, HEADER + make_rows(row_count) + stray_quote_rows * repeat_count + 'q,"two\nlines, ""quoted""",3,4,x\n'
    )
    assert len(cells.row_numbers) == row_count + 4 * repeat_count + 1
    assert (cells.texts["1"][row_count], cells.texts["1"][-1]) == ('6" pipe fitter', 'two\nlines, "quoted"')


def test_unclosed_quote_is_rejected(tmp_path):
    with pytest.raises(lc.InputError, match="row 4 opens a quotation mark"):
        parse_content(tmp_path, HEADER + make_rows(2) + 'p,"Big Al,1,2,x\n' + make_rows(9) + 'q,"a, b",3,4,x\n')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "end", ["z,fitter,9,75", "z,fitter,9,75\n", "z,fi", 'z,f,"', 'z,fitter,9,"75', 'z,fitter,9,7500,"cu']
)
def test_truncated_last_row_is_dropped_and_reported(tmp_path, end, encoding):
    cells = parse_content(tmp_path, (HEADER + make_rows(5) + end).encode(encoding))
    assert (list(cells.row_numbers), cells.truncated_row_number) == ([2, 3, 4, 5, 6], 7)


@pytest.mark.parametrize(
    "end", ["z,fitter,9,75,x", "z,fitter,9,75,", 'z,fitter,9,75,"a\nb"', 'z,"a\nb",9,75,x', 'z,6" pipe,9,75,x']
)
def test_complete_last_row_needs_no_newline(tmp_path, end):
    cells = parse_content(tmp_path, HEADER + make_rows(5) + end)
    assert (cells.numbers["3"][-1], cells.truncated_row_number) == (75, None)


def test_interrupted_scan_is_not_end_of_file(tmp_path, monkeypatch):
    collect_batches = pl.LazyFrame.collect_batches
    monkeypatch.setattr(
        pl.LazyFrame, "collect_batches", lambda plan, **_: islice(collect_batches(plan, chunk_size=10), 2)
    )
    with pytest.raises(lc.InputError, match="stopped before the end"):
        parse_content(tmp_path, HEADER + make_rows(50))


def test_trailing_blank_cells_are_optional(tmp_path):
    assert (
        len(
            parse_content(
                tmp_path, HEADER + make_rows(2) + "y,fitter,9,75\n" + make_rows(2) + "z,fitter,9,75"
            ).row_numbers
        )
        == 6
    )


def test_truncated_loan_is_excluded_with_warning(tmp_path):
    table = make_loan_frame(30, listing=True)
    table.loc[29, "annual_inc"] = "75123"
    text = write_csv(table, tmp_path).read_text()
    (tmp_path / "cut.csv").write_text(text[: text.rindex("75123") + 2])
    book = lc.read_loans(tmp_path / "cut.csv")
    assert len(book.loans) == 29
    assert "ends in the middle of row 31" in book.warnings[0]


@pytest.mark.parametrize("wrap", [list, lambda items: {"result": items, "count": 2}, lambda items: {"a": {"b": items}}])
def test_json_records_are_found_and_flattened(tmp_path, wrap):
    records = [{"id": 1, "bureau": {"score": "780-799", "id": 5}}, {"id": 2, "late": True}]
    (path := tmp_path / "file").write_text(json.dumps(wrap(records)))
    with open_sheets(path, bool) as (sheet,):
        assert sheet.header == ["id", "late", "score", "bureau.id"]
        assert sheet.cells.collect().rows() == [("1", None, "780-799", "5"), ("2", "True", None, None)]


@pytest.mark.parametrize("template", ["```json\n{}\n```", "// exported\n{}", "/* two\nlines */ {}"])
def test_json_in_code_fence_or_after_comment_names_the_cause(tmp_path, template):
    with pytest.raises(lc.InputError, match=r"not valid JSON at line 1.*comments or code fences"):
        parse_content(tmp_path, template.format(json.dumps([{"id": 1}], indent=2)))


def test_encoding_error_after_first_block_is_replaced(tmp_path):
    cells = parse_content(tmp_path, f"{HEADER}{make_rows(200_000)}z,Café,1,2,x\n".encode("cp1252"))
    assert (cells.texts["1"][-1], cells.numbers["3"][-1]) == ("Caf\ufffd", 2)


def write_workbook(path, modify):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Shown")
        for row, line in enumerate((HEADER + make_rows(3)).splitlines()):
            sheet.write_row(row, 0, line.split(","))
        modify(book, sheet)
    return path


@pytest.mark.parametrize("cell", ["XFD1", "XFD1048576"])
def test_distant_cell_counts_only_with_a_value(tmp_path, cell):
    path = write_workbook(
        tmp_path / "a.xlsx", lambda book, sheet: sheet.write_blank(cell, None, book.add_format({"bold": 1}))
    )
    assert len(parse_content(tmp_path, path.read_bytes()).row_numbers) == 3
    with pytest.raises(lc.InputError, match=f"as far as cell {cell[:3]}"):
        parse_content(tmp_path, write_workbook(path, lambda _, sheet: sheet.write(cell, 1)).read_bytes())


def test_hidden_sheet_is_skipped_with_note(tmp_path):
    def add_hidden_sheet(book, _):
        (hidden_sheet := book.add_worksheet("Old")).write_row(0, 0, ["name", "size"])
        hidden_sheet.hide()

    with open_sheets(write_workbook(tmp_path / "a.xlsx", add_hidden_sheet), bool) as (sheet,):
        assert (sheet.name, "hidden sheet Old" in sheet.notes[0]) == ("a.xlsx: Shown", True)


def test_binary_file_is_rejected_or_skipped_in_archive(tmp_path):
    noise = np.random.default_rng(0).bytes(5_000)
    with pytest.raises(lc.InputError, match="file is not text"):
        parse_content(tmp_path, noise)
    with zipfile.ZipFile(tmp_path / "both.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", HEADER + make_rows(400_000))
        archive.writestr("logo.bin", noise)
    assert len(parse_content(tmp_path, (tmp_path / "both.zip").read_bytes()).row_numbers) == 400_000


def test_corrupt_zip_member_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("rows.csv", HEADER + make_rows(99))
    with pytest.raises(lc.InputError, match="damaged"):
        parse_content(tmp_path, (tmp_path / "a.zip").read_bytes().replace(b"n50,", b"n05,"))


def test_non_utf_8_file_name(tmp_path):
    path = write_csv(make_loan_frame(20), tmp_path).rename(tmp_path / os.fsdecode(b"pr\xeats.csv"))
    assert [lc.read_loans(path).file_names for _ in range(2)] == [["pr\ufffdts.csv"]] * 2
