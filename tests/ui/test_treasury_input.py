"""The Treasury yield input of Rank listings and Portfolio."""

from apptest_helpers import assert_no_exception, click_button, get_metrics, join_text, open_page, switch_page
from lcmodels.workspace.paths import ensure_workspace_directory

LISTING = "id,list_d,loan_amnt,term,int_rate,grade\n1,2027-01-05,12000,36,13.5,C\n"
TAPE = (
    "id,loan_amnt,term,int_rate,grade,issue_d,out_prncp,loan_status,last_credit_pull_d\n"
    "1,10000,60,13.5,C,Apr-2026,9800,Current,Jun-2026\n"
)


def open_rank_page():
    for name, content in {"listing.csv": LISTING, "tape.csv": TAPE}.items():
        (ensure_workspace_directory("data") / name).write_text(content)
    strategy = {"by": "cashflow", "min_return": 0.0}
    return open_page("rank", {"listings": ["listing.csv"], "holdings": ["tape.csv"], "strategy": strategy})


def get_page_text(app):
    return " ".join(join_text(elements) for elements in (app.info, app.warning, app.markdown, app.caption))


def test_typed_yield_is_shared():
    app = open_rank_page()
    default_score = get_metrics(app)["Mean predicted return"]
    assert "3.82% (of 2025-07" in get_page_text(app)
    assert_no_exception(app.number_input(key="treasury").set_value(7.0).run())
    assert get_metrics(app)["Mean predicted return"] != default_score
    assert "stands in" not in get_page_text(app)
    assert "7.00% (as given)" in get_page_text(switch_page(app, "portfolio"))


def test_uploaded_file_is_validated_shared_and_cleared():
    app = open_rank_page()
    assert_no_exception(app.file_uploader[1].upload("invalid.csv", b"a,b\n1,2\n").run())
    assert "3 Yr" in join_text(app.error)
    assert_no_exception(app.file_uploader[1].upload("rates.csv", b"Date,3 Yr\n01/05/2026,5.5\n").run())
    assert "5.50% (of 2026-01-05, from rates.csv)" in get_page_text(app)
    assert "5.50% (of 2026-01-05, from rates.csv)" in get_page_text(switch_page(app, "portfolio"))
    assert "3.82% (of 2025-07" in get_page_text(click_button(app, "Clear"))
