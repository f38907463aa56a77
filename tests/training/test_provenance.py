import hashlib
import zipfile

import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.persistence.model_file import STARTER_PATH
from lcmodels.training.provenance import Provenance, get_stale_model_warnings


@pytest.fixture(scope="module")
def starter():
    return lc.load_model()


def make_listing(starter, **columns):
    frame = pd.DataFrame({"id": [1, 2, 2], "loan_amnt": 5000, "term": 36, "int_rate": 12.0, "grade": "B"} | columns)
    return lc.read_listings(frame, starter)


def test_provenance_names_model_data_and_dropped_rows(starter):
    book = make_listing(starter, list_d="2026-12-05")
    provenance = Provenance.from_inputs(starter, "cashflow", book, treasury_yield=0.04, treasury_source="as given")
    checksum = hashlib.sha256(zipfile.ZipFile(STARTER_PATH).read("run.msgpack")).hexdigest()
    assert provenance.line == (
        f"Cash-flow model (Starter, {checksum[:8]}) · Trained on loans through 2018-12 · Tape of 2026-12 · "
        "Scored at a 3-year Treasury yield of 4.00% (as given) · "
        f"1 row left out · lcmodels {lc.__version__}"
    )
    assert provenance.block["Model checksum"] == provenance.to_json()["model_checksum"] == checksum


def test_holdout_model_reports_its_own_training_loans(starter):
    assert Provenance.from_inputs(starter, "ridge").data_through == "2011-04"


def test_saved_model_keeps_name_and_checksum(tmp_path):
    bundle = lc.load_model()
    lc.save_model(bundle, tmp_path / "March.lcm")
    provenance = Provenance.from_inputs(bundle)
    assert provenance.model_file == "March"
    assert provenance == Provenance.from_inputs(lc.load_model(tmp_path / "March.lcm"))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [({"list_d": "2020-11-01"}, None), ({"list_d": "2026-12-01"}, "8 years before these loans"), ({}, "before today")],
)
def test_stale_model_warning(starter, columns, expected):
    warnings = get_stale_model_warnings(starter, "cashflow", make_listing(starter, **columns))
    assert [expected in warning for warning in warnings] == ([True] if expected else [])
