"""The commands and their flags."""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

from lcmodels.resources import __version__


class _StoreOnce(Action):
    """Store a value, and reject a second, different one: argparse's default keeps only the last."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        self.reject_conflict(namespace, self.dest, values)
        setattr(namespace, self.dest, values)

    def reject_conflict(self, namespace: Namespace, key: object, value: object, subject: str = "") -> None:
        first_value = vars(namespace).setdefault("_first_values", {}).setdefault(key, value)
        if first_value is not value and first_value != value:
            raise ArgumentError(self, f"got both {first_value} and {value}{subject}; expected one value")


class _StoreOncePerKey(_StoreOnce):
    """Collect (key, value) pairs in a dict, with one value for each key."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        key, value = values
        self.reject_conflict(namespace, (self.dest, key), value, f" for {key}")
        setattr(namespace, self.dest, getattr(namespace, self.dest) | {key: value})


class _Parser(ArgumentParser):
    """A parser that rejects conflicting repeats of a flag, and reports an error in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if -1 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"{text} is not a fraction; write 0.08 for 8%")


def _parse_treasury(text: str) -> float | Path:
    with suppress(ArgumentTypeError):
        return _parse_fraction(text)
    if not Path(text).is_file():
        raise ArgumentTypeError(f"{text} is not a fraction or a file; write 0.04 for 4%")
    return Path(text)


def _parse_natural_number(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text) < 2**31:
            return int(text)
    raise ArgumentTypeError(f"{text} is not an integer from 0 to {2**31 - 1}")


def _parse_date(text: str) -> date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    raise ArgumentTypeError(f"{text} is not a date; write it as 2027-01-31")


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parse_max_share(text: str) -> tuple[str, float]:
    field, separator, share = text.partition("=")
    if not separator:
        raise ArgumentTypeError(f"write {text} as FIELD=SHARE, such as grade=0.3")
    return field, _parse_fraction(share)


_SHARED_FLAGS: dict[str, dict[str, Any]] = {
    "files": {"nargs": "+", "metavar": "FILE", "help": "CSV, zip, gzip, xlsx, Parquet or JSON"},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--seed": {
        "type": _parse_natural_number,
        "default": 0,
        "metavar": "N",
        "help": "the same seed gives the same result",
    },
    "--target": {"metavar": "COLUMN", "help": "the two-valued or loss column of a labelled table"},
    "--lender": {
        "metavar": "NAME|FILE",
        "help": "a lender, a saved mapping or a mapping file (default: by the column names)",
    },
    "--default-value": {"metavar": "VALUE", "help": "the target's value that means default"},
    "--model": {"metavar": "MODEL", "help": "a model file, or a model saved in the app (default: the starter)"},
    "--by": {"metavar": "NAME", "help": "which of the file's models to use (default: cashflow)"},
    "--min-return": {"type": _parse_fraction, "metavar": "M", "help": "the threshold M, as a fraction"},
    "--top": {"type": _parse_fraction, "metavar": "SHARE", "help": "take this best share of the loans, in place of M"},
    "--other-lender": {"action": "store_true", "help": "use a model trained on another lender's loans"},
    "--report": {"type": Path, "metavar": "HTML", "help": "also write a report"},
    "--scenario": {"choices": ["base", "recession"], "default": "base", "help": "recession: defaults as from 2008"},
    "--defaults": {"type": float, "default": 1.0, "metavar": "X", "help": "a multiple of the expected defaults"},
    "--prepayments": {"type": float, "default": 1.0, "metavar": "X", "help": "a multiple of expected prepayments"},
    "--recoveries": {"type": float, "default": 1.0, "metavar": "X", "help": "a multiple of expected recoveries"},
    "--cdr": {
        "type": _parse_fraction,
        "metavar": "RATE",
        "help": "a flat yearly default rate, in place of the model's",
    },
    "--cpr": {"type": _parse_fraction, "metavar": "RATE", "help": "a flat yearly prepayment rate"},
    "--severity": {"type": _parse_fraction, "metavar": "SHARE", "help": "the share lost of a defaulted balance"},
    "--strategy": {"metavar": "NAME", "help": "take the model, M and filters from a saved strategy"},
    "--filter": {"action": "append", "default": [], "metavar": "FIELD=VALUES", "help": "grade=C,D or dti<0.2"},
    "--yield": {"type": _parse_fraction, "metavar": "Y", "help": "a fraction a year (default: that of new loans)"},
    "--fee": {"type": _parse_fraction, "metavar": "RATE", "help": "your yearly fee on the balance"},
    "--treasury": {
        "type": _parse_treasury,
        "metavar": "Y|FILE",
        "help": "the 3-year Treasury yield as a fraction, or the Treasury's daily par yield CSV",
    },
    "--note": {"type": float, "default": 25.0, "metavar": "AMOUNT", "help": "the amount in each loan (default: 25)"},
    "--out": {"type": Path, "metavar": "CSV", "help": "a .csv or .xlsx file (default: standard output)"},
}
_TABLE_FLAGS = ["--target", "--default-value"]
_STRATEGY_FLAGS = ["--model", "--by", "--min-return", "--top", "--strategy", "--filter", "--other-lender", "--out"]
_VALUATION_FLAGS = ["--model", "--other-lender", "--yield", "--treasury", "--report", "--json"]
_SCENARIO_FLAGS = ["--scenario", "--defaults", "--prepayments", "--recoveries", "--cdr", "--cpr", "--severity"]


def build_parser() -> ArgumentParser:
    """Build the parser of every command. The parsed `command` attribute is the command's name."""
    root_parser = _Parser(prog="lcmodels", description="Train, backtest, rank and value consumer loans.")
    root_parser.add_argument("--version", action="version", version=f"lcmodels {__version__}")
    subparsers = root_parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, description: str, *flags: str, requires_file: bool = True) -> ArgumentParser:
        command_parser = subparsers.add_parser(name, help=description, description=description)
        for flag in (*flags, "--lender") if "files" in flags else flags:
            overrides: dict[str, Any] = {"nargs": "*"} if flag == "files" and not requires_file else {}
            command_parser.add_argument(flag, **_SHARED_FLAGS[flag] | overrides)
        return command_parser

    app = add_command("app", "open the dashboard")
    app.add_argument("--port", type=_parse_natural_number, metavar="N", help="default: 8501, or the next that is free")
    app.add_argument("--no-browser", action="store_true", help="only print the address")

    add_command("inspect", "report what is in files, and what was left out", "files", *_TABLE_FLAGS, "--json")

    train = add_command("train", "train models and save them", "files", *_TABLE_FLAGS, "--seed", "--json")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model file to write")
    train.add_argument("--recipe", choices=["standard", "li-han", "wu"], default="standard")
    train.add_argument("--models", type=_parse_names, metavar="NAME,...", help="default: the recipe's own")
    train.add_argument("--split", choices=["later", "random"], help="default: the recipe's own")
    train.add_argument("--test-from", metavar="YYYY-MM", help="the first month of the test loans")
    train.add_argument(
        "--exclude",
        type=_parse_names,
        action="extend",
        default=[],
        metavar="COLUMN,...",
        help="keep these from every model",
    )
    train.add_argument(
        "--extras",
        type=_parse_names,
        action="extend",
        default=[],
        metavar="NAME,...",
        help="add any of job-title, description, zip-income, unemployment",
    )
    train.add_argument("--tune", action="store_true", help="search a few settings, on a part of the training loans")
    train.add_argument(
        "--tune-seconds", type=_parse_natural_number, metavar="N", help="tune for about so long (default: 60)"
    )
    train.add_argument("--card", type=Path, metavar="HTML", help="also write the model card")

    card = add_command("card", "write a model's card, from its file alone", "--model", "--by")
    card.add_argument("--out", type=Path, metavar="HTML", help="default: standard output")

    description = "test a model on loans that it did not train on, or a score of your own"
    evaluate = add_command("evaluate", description, "files", "--other-lender", "--treasury", *_TABLE_FLAGS, "--json")
    evaluate.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="MODEL",
        help="a model file or saved model (default: the starter); give the old and then the new one to compare them",
    )
    evaluate.add_argument("--listing", metavar="FILE", help="with two models, compare their picks on this listing")
    evaluate.add_argument(
        "--score", action="append", default=[], metavar="COLUMN", help="your scores; higher is better"
    )
    evaluate.add_argument("--out", type=Path, metavar="CSV", help="write the scored test loans, as .csv or .xlsx")

    add_command(
        "backtest", "walk forward, knowing at each date only its past", "files", "--min-return", "--seed", "--json"
    )

    flags = ["--note", "--model", "--by", "--top", "--filter", "--other-lender", "--seed", "--json"]
    account = add_command(
        "account", "backtest an account that reinvests month by month", "files", *flags, requires_file=False
    )
    account.add_argument("--capital", type=float, required=True, metavar="AMOUNT", help="the account's starting cash")
    account.add_argument("--score", metavar="COLUMN", help="your scores, in place of a model; higher is better")
    account.add_argument(
        "--min-return", type=float, metavar="M", help="the threshold M: a fraction, or a --score value"
    )
    account.add_argument(
        "--loans-per-month",
        type=float,
        metavar="N",
        help="the loans on offer in an average month (default: the files')",
    )
    account.add_argument(
        "--cash-rate", type=_parse_fraction, default=0.0, metavar="R", help="the yearly rate on idle cash (default: 0)"
    )
    account.add_argument("--from", dest="from_month", metavar="YYYY-MM", help="the first month of purchases")
    account.add_argument("--to", dest="to_month", metavar="YYYY-MM", help="the last month of purchases")

    rank = add_command("rank", "rank listings, best first", "files", *_STRATEGY_FLAGS, "--treasury")
    rank.add_argument("--reasons", action="store_true", help="add what raises and lowers each score")

    flags = [*_STRATEGY_FLAGS, *_SCENARIO_FLAGS, "--treasury", "--note", "--fee", "--report"]
    order = add_command("order", "fill a budget with the best notes", "files", *flags)
    order.add_argument("--budget", type=float, required=True, metavar="AMOUNT")
    order.add_argument(
        "--max-share",
        type=_parse_max_share,
        action=_StoreOncePerKey,
        default={},
        metavar="FIELD=SHARE",
        help="grade=0.3 caps every grade at 30%% of the budget",
    )
    order.add_argument(
        "--held", type=Path, action="append", default=[], metavar="FILE", help="skip its loans; may be repeated"
    )
    order.add_argument(
        "--backtest-on", action="append", default=[], metavar="FILE", help="a history for the report's backtest"
    )
    order.add_argument("--years", metavar="SPAN", help="of the report's backtest, as 2013-2015 (default: the latest)")
    order.add_argument(
        "--skip-bought", action="store_true", help="skip the orders marked as bought, and count them toward the caps"
    )
    order.add_argument("--mark-bought", action="store_true", help="mark this order as bought; implies --skip-bought")
    order.add_argument("--bought-on", type=_parse_date, metavar="YYYY-MM-DD", help="of --mark-bought (default: today)")
    order.add_argument("--whole", action="store_true", help="buy all that is unfunded of each loan, not notes")
    order.add_argument("--price", type=float, default=1.0, metavar="P", help="per unit of principal (default: 1)")

    bought = add_command("bought", "list the orders marked as bought, or undo one", "--json")
    bought.add_argument("--undo", metavar="ID", help="remove this order from your holdings")

    flags = [*_VALUATION_FLAGS, "--fee", *_SCENARIO_FLAGS]
    value = add_command("value", "value holdings, or the open loans of a history", "files", *flags, requires_file=False)
    value.add_argument("--bought", action="store_true", help="add the orders marked as bought that no FILE reports")
    backtest_flags = value.add_argument_group("the strategy whose backtest --report shows")
    for flag in ("--min-return", "--top", "--filter"):
        backtest_flags.add_argument(flag, **_SHARED_FLAGS[flag])
    value.add_argument("--price", type=float, metavar="P", help="in place of a yield; par is 1")
    value.add_argument("--as-of", metavar="YYYY-MM", help="rewind a history, or date a tape that has no dates")
    value.add_argument("--bid", type=float, metavar="P", help="mark the loans that are worth less than this")
    value.add_argument("--reasons", action="store_true", help="add what raises and lowers each loan")
    value.add_argument("--past", action="store_true", help="also show how valuations of this history turned out")
    value.add_argument("--out", type=Path, metavar="CSV", help="a row a loan as .csv, or the workbook as .xlsx")
    value.add_argument(
        "--own-multiples", action="store_true", help="apply the pool's actual over expected defaults and prepayments"
    )

    monitor = add_command("monitor", "compare a pool's successive tapes with the forecast", "files", *_VALUATION_FLAGS)
    monitor.add_argument("--out", type=Path, metavar="XLSX", help="also write a workbook")

    reproduce = add_command("reproduce", "reproduce Li and Han or, with --target, Wu", "files", *_TABLE_FLAGS, "--json")
    reproduce.add_argument("--seeds", type=int, choices=range(1, 21), default=1, metavar="N", help="splits to average")
    reproduce.add_argument("--all", action="store_true", help="use all loans, not a sample of 100,000")
    reproduce.add_argument("--extras", action="store_true", help="measure text and outside data instead")

    mapping = add_command("map", "propose how to read another lender's tape, for you to check")
    mapping.add_argument("file", type=Path, metavar="FILE", help=_SHARED_FLAGS["files"]["help"])
    mapping.add_argument(
        "--out", type=Path, metavar="LENDER.toml", help="what --lender takes (default: standard output)"
    )
    mapping.add_argument("--name", help="the lender's name (default: the stem of --out)")

    simulate = add_command("simulate", "write simulated loans in a lender's layout", "--seed")
    simulate.add_argument("--loans", type=int, required=True, metavar="N")
    simulate.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .csv or .csv.gz file")
    simulate.add_argument("--listing", action="store_true", help="loans on offer, not a history")
    simulate.add_argument("--holdings", action="store_true", help="an investor's notes, not a history")
    simulate.add_argument("--lender", default="LendingClub", metavar="NAME", help="LendingClub (default) or Prosper")
    return root_parser
