"""A later tape with a new status word or grade, a tape that two mappings fit, and amounts in another currency."""

import pytest
from google.protobuf.text_format import MessageToString
from msgspec import structs

import lcmodels as lc
import tapes
from apptest_helpers import (
    assert_no_exception,
    click_button,
    get_metrics,
    iter_tabs,
    join_text,
    open_page,
    reload_page,
    switch_page,
    upload_file,
)
from lcmodels.io.inference import new_words
from lcmodels.io.parsing.layout import UnknownTapeError, UnknownWordsError
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import StatusWords
from lcmodels.loans.lenders.mapping_file import load_lender
from lcmodels.tasks import train_to_bytes
from lcmodels.workspace import data_store, mappings, model_store
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame, read_csv_as_text, write_csv


@pytest.fixture(scope="module")
def tape(history_file):
    return tapes.camel_case(read_csv_as_text(history_file)).reset_index(drop=True)


@pytest.fixture
def january_path(tape):
    return write_csv(tape, ensure_workspace_directory("data"), "january.csv")


@pytest.fixture
def mapping_path(january_path):
    """A saved mapping of the tape, in euros, with a user's comment."""
    lender = tapes.settle_proposal(lc.propose_mapping(january_path, name="Acme"))
    path = lc.save_mapping(structs.replace(lender, currency="EUR"))
    path.write_text(f"# Reviewed by Ann\n{path.read_text()}")
    return path


def replace_values(tape, column_name, old, *new_values):
    """Return tape as CSV, with each of new_values in place of `old` in 5 rows."""
    changed = tape.copy()
    changed.loc[tape.index[tape[column_name] == old][: 5 * len(new_values)], column_name] = list(new_values) * 5
    return changed.to_csv(index=False)


def get_files_in_use(app):
    return next(box for box in app.multiselect if box.label == "Files in use").value


def answer_question(app, answers):
    assert not app.error and next(button for button in app.button if button.label == "Save and load").disabled
    for label, value in answers.items():
        assert_no_exception(next(box for box in app.selectbox if box.label.startswith(label)).set_value(value).run())
    return click_button(app, "Save and load")


@pytest.mark.parametrize("page", ["loans", "train", "portfolio"])
def test_new_status_words_update_mapping(page, tape, january_path, mapping_path):
    expected = lc.read_loans(january_path).loans
    content = replace_values(tape, "AccountStatus", "Performing", "Frozen", " FROZEN", "Watch")
    app = reload_page(upload_file(open_page(page), "february.csv", content), page)
    answer_question(
        app, {"Watch": "grace"} | {box.label: "very_late" for box in app.selectbox if "10 rows" in box.label}
    )
    assert get_files_in_use(app) == ["february.csv"] and not app.error
    assert mappings.list_mapping_files() == [mapping_path] and "# Reviewed by Ann" in mapping_path.read_text()
    assert "Watch" in load_lender(mapping_path).statuses.grace
    assert lc.read_loans(january_path).loans.equals(expected)


@pytest.mark.parametrize("page", ["rank", "loans"])
def test_new_grades_are_ranked_in_turn(page, tape, january_path, mapping_path):
    previous_grades = load_lender(mapping_path).grades
    app = upload_file(open_page(page), "february.csv", replace_values(tape, "RiskTier", "Gold", "Tin", "Tin", "Zinc"))
    answer_question(answer_question(app, {"Its rank": 0}), {"Its rank": 8})
    assert get_files_in_use(app) == ["february.csv"] and not app.error
    assert lc.read_loans(january_path).lender.grades == ("Tin", *previous_grades, "Zinc")


def test_dismissed_upload_changes_nothing(tape, mapping_path):
    mapping_text = mapping_path.read_text()
    app = open_page("loans", {"history": {"files": ["january.csv"]}})
    upload_file(app, "february.csv", replace_values(tape, "AccountStatus", "Performing", "Frozen"))
    click_button(app, "Skip this file")
    assert get_files_in_use(app) == list(data_store.list_data_files()) == ["january.csv"]
    assert mapping_path.read_text() == mapping_text


def test_tied_mapping_is_chosen_per_file(tape, january_path, mapping_path):
    lc.save_mapping(structs.replace(load_lender(mapping_path), name="Zenith"))
    app = answer_question(open_page("loans", {"history": {"files": ["january.csv"]}}), {"Its mapping": "Acme"})
    answer_question(upload_file(app, "other.csv", tape[:900].to_csv(index=False)), {"Its mapping": "Zenith"})
    assert get_files_in_use(app) == ["other.csv"]
    other_path = january_path.with_name("other.csv")
    lc.save_mapping(structs.replace(load_lender(mapping_path), name="Acme Bank"), mapping_path)
    assert [lc.read_loans(path).lender.name for path in (january_path, other_path)] == ["Acme Bank", "Zenith"]

    answer_question(click_button(app, "Change"), {"Its mapping": "Acme Bank"})
    assert lc.read_loans(other_path, cache=False).lender.name == "Acme Bank"
    data_store.delete_data("other.csv")
    assert not mappings.get_assigned_lenders([other_path])


def test_renaming_mapping_keeps_files_in_use(tape, mapping_path):
    write_csv(tape[:900], ensure_workspace_directory("data"), "part.csv")
    app = open_page("loans", {"history": {"files": (names := ["january.csv", "part.csv"])}})
    assert_no_exception(click_button(app, "Edit").text_input(key="mapping name").set_value("Acme Bank").run())
    assert get_files_in_use(click_button(app, "Save mapping")) == names
    assert get_metrics(app)["Simulated loans"] == f"{len(tape):,}"


def test_error_names_mapping_file_and_line(tape, mapping_path, tmp_path):
    (path := tmp_path / "february.csv").write_text(replace_values(tape, "AccountStatus", "Performing", "Frozen"))
    with pytest.raises(UnknownWordsError) as raised:
        lc.read_loans(path)
    line_number = mapping_path.read_text().splitlines().index("[statuses]") + 1
    assert str(raised.value).startswith(f"{mapping_path}, line {line_number}: ")
    assert raised.value.row_counts == {"Frozen": 5}


@pytest.mark.parametrize(("key", "row_count"), [("paid", 300), ("never_issued", 295)])
def test_mapping_without_status_words_keeps_aliases(key, row_count, tmp_path):
    loans = make_loan_frame(300)
    lender = lc.propose_mapping(path := write_csv(loans, tmp_path, "a.csv"), name="Acme").lender
    mapping_path = lc.save_mapping(lender := structs.replace(lender, statuses=StatusWords()))
    expected_count = len(lc.read_loans(path, lender=mapping_path)) - (300 - row_count)
    mappings.update_mapping(lender, new_words.add_status_words(lender, {"Gone": key}))
    path.write_text(replace_values(loans, "loan_status", "Fully Paid", "Gone"))
    assert len(lc.read_loans(path, lender=mapping_path)) == expected_count


@pytest.mark.parametrize(
    ("word", "index", "expected"), [("H2", 7, ("G5", "H1", "H2", "H3", "H4", "H5")), ("B6", 5, ("G4", "G5", "G6"))]
)
def test_new_sub_grade_extends_scale(word, index, expected):
    lender = BUILTIN_LENDERS[0]
    extended = new_words.insert_grade(lender, new_words.find_new_grade(lender, "sub_grade", word), index)
    assert extended.sub_grades[-len(expected) :] == expected and word in extended.sub_grades


def test_other_currency_is_not_read_as_builtin_lender():
    loans = make_loan_frame(300)
    assert lc.read_loans(loans.assign(Currency="usd")).lender.currency == "USD"
    with pytest.raises(UnknownTapeError, match="GBP"):
        lc.read_loans(loans.assign(currency_code="GBP"))


def test_euro_loans_show_no_dollar_sign(tape, january_path, mapping_path):
    outcome_pattern = "Status|Collect|Recover|Date|Refreshed|Financed"
    write_csv(
        tape[:200].drop(columns=tape.filter(regex=outcome_pattern).columns.drop("HousingStatus")),
        january_path.parent,
        "listing.csv",
    )
    settings = lc.Settings(models=("cashflow",), trees=10)
    model_store.add_model("Acme", train_to_bytes(lc.read_loans(january_path), settings, lambda *_: None)[1])
    names = ["january.csv"]
    choices = {"history": {"files": names}, "listings": ["listing.csv"], "holdings": names, "model file": "Acme"}
    strategy = lc.Strategy("cashflow", 0.0, (lc.Filter("loan_amnt", low=2_000),))
    app = open_page("loans", choices | {"on my loans": True, "show filters": True, "strategy": strategy})
    for page in ("loans", "strategy", "rank", "portfolio"):
        for label in iter_tabs(switch_page(app, page)):
            nodes = [node for node in app.main if node.type not in ("dataframe", "bidi_component") and node.proto]
            contents = [MessageToString(node.proto, as_utf8=True) for node in nodes]
            contents += [node.proto.json for node in app.get("bidi_component")]
            contents += [node.proto.columns for node in app.dataframe]
            assert not app.error, join_text(app.error)
            assert any("€" in content for content in contents), (page, label)
            assert not [content for content in contents if "$" in content.replace("$$ID", "")], (page, label)
