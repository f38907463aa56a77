"""Saved mappings read their tapes as they did when written. tests/frozen/mappings is never regenerated."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import lcmodels as lc
from lcmodels.io.inference.writing import to_toml
from lcmodels.loans.lenders.mapping_file import load_lender, parse_lender

DIRECTORY = Path(__file__).parents[2] / "frozen/mappings"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_frozen_mapping_reads_as_before(name):
    path, expected = DIRECTORY / f"{name}.toml", EXPECTED[name]
    book = lc.read_loans(DIRECTORY / f"{name}.csv.gz", lender=str(path))
    assert (book.kind, list(book.loans)) == (expected["kind"], expected["columns"])
    assert book.loans["loan_status"].value_counts().to_dict() == expected["statuses"]
    sums = {column: book.loans[column].astype(float).replace(np.inf, 0).sum() for column in expected["sums"]}
    assert sums == pytest.approx(expected["sums"], rel=1e-7)

    rewritten = to_toml(lender := load_lender(path))
    assert parse_lender(rewritten, path.name) == lender
    assert tomllib.loads(rewritten)["format"] == tomllib.loads(path.read_text())["format"]
