"""Correcting, saving, editing and deleting a mapping in the app."""

import pandas as pd

import tapes
from apptest_helpers import (
    assert_no_exception,
    click_button,
    click_download,
    get_metrics,
    get_table,
    join_text,
    open_page,
)
from lcmodels.workspace.mappings import load_saved_lenders
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame, write_csv


def select_tape(page, rows, name="Acme.csv"):
    write_csv(rows, ensure_workspace_directory("data"), name)
    app = open_page(page)
    return assert_no_exception(
        next(box for box in app.multiselect if box.label == "Files in use").set_value([name]).run()
    )


def test_mapping_is_corrected_saved_edited_and_deleted():
    app = select_tape("loans", tapes.abbreviated(make_loan_frame(3_000)))
    assert app.error and app.button(key="Save mapping").disabled
    for box in [box for box in app.selectbox if box.key.startswith("mapping status") and box.value is None]:
        status_key = tapes.STATUS_ANSWERS[box.label.split()[0]]
        assert_no_exception(app.selectbox(key=box.key).set_value(status_key).run())
    with_fee = get_metrics(app)["Return"]
    assert_no_exception(app.number_input(key="mapping payment_fee").set_value(0.0).run())
    assert float(get_metrics(app)["Return"][:-1]) > float(with_fee[:-1])
    assert_no_exception(app.multiselect(key="mapping own").set_value(["cur_fico"]).run())
    assert "cur_fico behaves like an outcome" in join_text(app.warning)
    assert_no_exception(app.selectbox(key="mapping status 0").set_value(None).run())
    assert app.error and app.button(key="Save mapping").disabled
    assert_no_exception(app.selectbox(key="mapping status 0").set_value("paid").run())
    click_button(app, "Save mapping")
    assert get_metrics(app)["Simulated loans"] == "3,000"
    assert b"payment_fee = 0.0 " in click_download(app, "Mapping as TOML")

    click_button(app, "Edit")
    assert_no_exception(app.text_input(key="mapping order").set_value("7, 6, 5, 4, 3, 2, 1").run())
    assert_no_exception(app.text_input(key="mapping name").set_value("Acme Bank").run())
    click_button(app, "Save mapping")
    assert [(lender.name, lender.grades[0]) for lender in load_saved_lenders().values()] == [("Acme Bank", "7")]

    assert_no_exception(app.button(key="delete mapping").click().run())
    click_button(app, "Delete for good")
    assert not load_saved_lenders() and not app.error


def test_pool_is_mapped_on_portfolio_page():
    rows = [(1000.5 + 310 * index, 7.5 + index / 4, 36, index) for index in range(25)]
    app = select_tape("portfolio", pd.DataFrame(rows, columns=["Cur Bal", "Cpn", "Trm", "Loan Age Mos"]))
    assert list(get_table(app, "Status")["Meaning"][:3]) == ["Principal outstanding", "Interest rate", "Term"]
    click_button(app, "Save mapping")
    assert app.session_state["choices"]["holdings"] == ["Acme.csv"]


def test_open_fields_are_asked_and_block_saving():
    rows = [(1000.5 + 310 * index, 7.5 + index / 4, 3 + index % 3, 9) for index in range(25)]
    app = select_tape("portfolio", pd.DataFrame(rows, columns=["Cur Bal", "X2", "Trm", "Loan Age Mos"]))
    assert app.button(key="Save mapping").disabled
    assert_no_exception(app.selectbox(key="mapping int_rate column").set_value("X2   (7.5  ·  7.75  ·  8.0)").run())
    assert app.button(key="Save mapping").disabled
    assert_no_exception(app.selectbox(key="mapping term unit").set_value("years").run())
    assert_no_exception(app.selectbox(key="mapping currency").set_value("GBP").run())
    assert get_table(app, "Status").set_index("Meaning")["Status"]["Interest rate"] == "Your choice"
    click_button(app, "Save mapping")
    [lender] = load_saved_lenders().values()
    assert (lender.get_column_sources("term")[0].unit, lender.currency) == ("years", "GBP")


def test_anonymous_tape_opens_editor_on_portfolio_page():
    rows = [(1000.5 + 310 * index, 7.5 + index / 4, 36, index) for index in range(25)]
    app = select_tape("portfolio", pd.DataFrame(rows, columns=["c1", "c2", "c3", "c4"]))
    assert app.selectbox(key="mapping int_rate column").value is None and app.button(key="Save mapping").disabled


def test_unknown_file_among_several_is_mapped():
    write_csv(make_loan_frame(300), ensure_workspace_directory("data"), "known.csv")
    write_csv(tapes.abbreviated(make_loan_frame(300, seed=1)), ensure_workspace_directory("data"), "unknown.csv")
    box = next(box for box in open_page("loans").multiselect if box.label == "Files in use")
    app = assert_no_exception(box.set_value(["known.csv", "unknown.csv"]).run())
    assert "orig_bal" in list(get_table(app, "Status")["Column"])
