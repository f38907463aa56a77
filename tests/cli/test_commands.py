import io
import json
import re
import shlex
import subprocess
import sys
from html import unescape

import openpyxl
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.cli.terminal import format_error
from lcmodels.exceptions import Remedy
from lcmodels.formatting import format_percent
from lcmodels.reports.downloads import to_csv, to_excel
from samples import make_loan_frame, write_csv

pytestmark = pytest.mark.slow


@pytest.fixture
def run_command(capfd):
    def run_main(*arguments, expected_code=0):
        """Return standard error if a failure is expected, otherwise standard output, parsed for --json."""
        try:
            exit_code = main(list(map(str, arguments)))
        except SystemExit as error:
            exit_code = error.code
        stdout, stderr = capfd.readouterr()
        assert exit_code == expected_code, stderr
        return stderr if expected_code else json.loads(stdout) if "--json" in arguments else stdout

    return run_main


def test_inspect_reports_kind_and_count(run_command, history_file, listing_file):
    for file, expected in ((history_file, ("history", 9_000)), (listing_file, ("listing", 300))):
        result = run_command("inspect", file, "--json")
        assert (result["kind"], result["loans"]) == expected


def test_evaluate_repeats_train_metrics(run_command, history_file, tmp_path):
    (model := tmp_path / "m.lcm").write_bytes(b"earlier")
    trained = run_command(
        "train", history_file, "--out", model, "--models", "logistic,ridge", "--test-from", "2013-01", "--json"
    )
    assert {"auc", "accuracy", "weighted_precision", "weighted_recall", "confusion"} <= set(
        trained["models"]["logistic"]["test"]
    )
    assert {"mse", "r2"} <= set(trained["models"]["ridge"]["test"])
    assert "annual_inc" in trained["features"]
    assert (tmp_path / "m (2).lcm").read_bytes() == b"earlier"
    assert (
        run_command("evaluate", history_file, "--model", model, "--json")["models"]["ridge"]["test"]
        == trained["models"]["ridge"]["test"]
    )


def test_rank_numbers_rows_without_id(run_command, tmp_path):
    table = pd.read_csv(
        io.StringIO(run_command("rank", write_csv(make_loan_frame(5, listing=True).drop(columns="id"), tmp_path)))
    )
    assert sorted(table["id"]) == list(table["rank"]) == [1, 2, 3, 4, 5]


def test_order_report_command_reproduces_saved_strategy(run_command, model_file, listing_file, tmp_path):
    lc.save_strategy("B and C", model_file, lc.Strategy("cashflow", 0.05, (lc.Filter("grade", ("B", "C")),)))
    report = tmp_path / "report.html"
    order = run_command(
        "order", listing_file, "--budget=500", "--strategy=B and C", "--max-share=term=0.6", "--report", report
    )
    table = pd.read_csv(io.StringIO(order))
    assert (table["amount"].sum(), set(table["sub_grade"].str[0]) - {"B", "C"}) == (500, set())
    page = report.read_text(encoding="utf-8")
    assert not re.search(r"<script|src=|href=", page)
    assert run_command(*shlex.split(unescape(re.search("<pre>(.*)</pre>", page)[1]))[1:]) == order


@pytest.mark.slow
@pytest.mark.parametrize(
    "command_line",
    [
        "inspect nowhere.csv",
        "train {listing} --out m.lcm",
        "train {history} --out m.lcm --models magic",
        "train {history} --out m.lcm --test-from 2030-01",
        "train {history} --out {history}",
        "rank {listing} --model {listing}",
        "rank {listing} --min-return 8",
        "rank {listing} --strategy none",
        "order {listing} --budget 10",
        "order {listing} --budget nan",
        "order {listing} --budget 100 --max-share colour=0.5",
        "simulate --loans 0 --out s.csv",
    ],
)
def test_invalid_input_exits_with_2_and_writes_nothing(
    run_command, command_line, history_file, listing_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    error = run_command(
        *(argument.format(history=history_file, listing=listing_file) for argument in command_line.split()),
        expected_code=2,
    )
    assert error.splitlines()[-1].startswith("lcmodels")
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == []


def test_user_text_is_escaped_in_downloads_and_report(run_command, tmp_path):
    table = pd.DataFrame({"id": ["=1+1", "@SUM(A1)", "-2+3", "7"], "expected_return": -0.5})
    assert pd.read_csv(io.BytesIO(to_csv(table))).values.tolist()[::3] == [["'=1+1", -0.5], ["7", -0.5]]
    assert {cell.data_type for cell in openpyxl.load_workbook(io.BytesIO(to_excel(table))).active["A"]} == {"s"}
    listing = make_loan_frame(30, listing=True)
    file = write_csv(listing.assign(id="<img src=x>" + listing["id"]), tmp_path, "&amp;.csv")
    run_command("order", file, "--budget=100", "--report", tmp_path / "report.html")
    assert "<img" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_duplicate_output_paths_are_rejected(run_command, listing_file, tmp_path):
    assert "two outputs" in run_command(
        "order",
        listing_file,
        "--budget=100",
        f"--out={tmp_path}/a",
        f"--report={tmp_path}/../{tmp_path.name}/a",
        expected_code=2,
    )


@pytest.mark.slow
def test_report_is_written_despite_closed_pipe(listing_file, tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "lcmodels",
        "order",
        listing_file,
        "--budget=5000",
        f"--report={tmp_path}/r.html",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert "Loan order" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_value_outputs_agree_and_report_command_reproduces_them(run_command, history_file, model_file, tmp_path):
    arguments = [
        "value",
        history_file,
        "--model",
        model_file,
        "--price=0.97",
        "--scenario=recession",
        "--prepayments=0.5",
    ]
    result = run_command(*arguments, "--json", "--out", tmp_path / "loans.csv", "--report", tmp_path / "memo.html")
    run_command(*arguments, "--out", tmp_path / "memo.xlsx")
    loans, sheets = pd.read_csv(tmp_path / "loans.csv"), pd.read_excel(tmp_path / "memo.xlsx", None)
    assert list(loans)[:5] == ["id", "balance", "price", "value", "lifetime_loss"]
    assert (len(loans), loans["value"].sum()) == (result["loans"], pytest.approx(0.97 * result["balance"]))
    assert sheets["Loans"]["price"].tolist() == loans["price"].tolist()
    assert sheets["Months"]["cash"].tolist() == pytest.approx([month["cash"] for month in result["months"]])
    assert sheets["Scenarios"]["same-price yield"].iloc[-1] == pytest.approx(result["yield"])
    page = unescape((tmp_path / "memo.html").read_text(encoding="utf-8"))
    assert all(text in page for text in (f"${result['value']:,.0f}", format_percent(result["yield"], 2), "simulated"))
    assert not re.search(r"<script|src=|href=", page)
    assert run_command(*shlex.split(re.search("<pre>(.*)</pre>", page)[1])[1:], "--json") == result


def test_report_command_includes_mapping(run_command, model_file, tmp_path):
    (mapping := tmp_path / "mine.toml").write_text(
        'format = 1\nname = "Mine"\n[servicing]\n[columns]\nloan_amnt = "Lent"\nint_rate = "Cost"\nterm = "For"\n'
    )
    listing = write_csv(pd.DataFrame({"Lent": [5_000, 8_000], "Cost": [11.5, 14.0], "For": [36, 60]}), tmp_path)
    arguments = ["order", listing, "--budget=50", "--model", model_file, "--lender", mapping, "--other-lender"]
    order = run_command(*arguments, "--report", tmp_path / "report.html")
    page = unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert run_command(*shlex.split(re.search("<pre>(.*)</pre>", page)[1])[1:]) == order


def test_simulate_keeps_backup_and_matches_api(run_command, tmp_path):
    (path := tmp_path / "loans.csv.gz").write_bytes(b"old")
    run_command("simulate", "--loans=20", "--out", path)
    lc.simulate(tmp_path / "expected.csv.gz", 20)
    assert path.read_bytes() == (tmp_path / "expected.csv.gz").read_bytes()
    assert (tmp_path / "loans.csv (2).gz").read_bytes() == b"old"


def test_error_names_flag_of_remedy(run_command, listing_file):
    assert run_command("inspect", listing_file, "--default-value=1", expected_code=2).endswith("See --target.\n")


@pytest.mark.parametrize("remedy", Remedy)
def test_every_remedy_has_a_flag_or_command(remedy):
    assert re.fullmatch(r"Bad\. See (--|lcmodels )[a-z-]+\.", format_error(lc.InputError("Bad.", remedies=[remedy])))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unused_modules"),
    [(["--help"], {"numpy", "pandas"}), (["rank", "{listing}"], {"lcmodels.training.trainer", "streamlit", "plotly"})],
)
def test_command_imports_no_unused_library(listing_file, arguments, unused_modules):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from lcmodels.cli import main; sys.exit(main())"
    )
    arguments = [argument.format(listing=listing_file) for argument in arguments]
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    modules = set(process.stderr.splitlines()[-1].split())
    assert "lcmodels.cli" in modules
    assert not modules & unused_modules
