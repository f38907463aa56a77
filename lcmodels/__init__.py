"""Train, backtest, rank and value consumer loans. docs/commands.md describes these names."""

import os

lazy from lcmodels.api import (
    backtest_account,
    compare_models,
    evaluate,
    monitor_holdings,
    order,
    past_valuations,
    rank,
    reproduce,
    train,
    value,
    walk_forward,
)
lazy from lcmodels.datasets.simulator import simulate
lazy from lcmodels.evaluation.backtest import Backtest
lazy from lcmodels.evaluation.pool import Estimate
lazy from lcmodels.evaluation.results import Evaluation
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.evaluation.walk_forward_result import WalkForwardResult
lazy from lcmodels.exceptions import InputError
lazy from lcmodels.io.inference.checks import check_mapping
lazy from lcmodels.io.inference.proposal import propose_mapping
lazy from lcmodels.io.parsing.held_ids import held_ids
lazy from lcmodels.loans.book import Book
lazy from lcmodels.loans.purchase import Purchase
lazy from lcmodels.models.base import Settings
lazy from lcmodels.models.cash_flow_model import CashFlowModel
lazy from lcmodels.papers.li_han import Reproduction
lazy from lcmodels.papers.wu import reproduce_wu
lazy from lcmodels.persistence.model_file import load_model, save_model
lazy from lcmodels.portfolio.account import Account
lazy from lcmodels.portfolio.account_result import AccountResult
lazy from lcmodels.portfolio.combined_holdings import combine_holdings
lazy from lcmodels.portfolio.comparison_result import ModelComparison
lazy from lcmodels.portfolio.filters import Filter
lazy from lcmodels.portfolio.monitoring import Monitoring
lazy from lcmodels.portfolio.orders import Mandate, Order
lazy from lcmodels.portfolio.purchase_backtest import PurchaseBacktest
lazy from lcmodels.portfolio.ranking import Ranking
lazy from lcmodels.portfolio.scenarios import Stress
lazy from lcmodels.portfolio.strategy import Strategy
lazy from lcmodels.portfolio.valuation import Valuation
lazy from lcmodels.preprocessing.loan_encoder import LoanEncoder
lazy from lcmodels.reading import read_listings, read_loans
lazy from lcmodels.reports.model_card import model_card
lazy from lcmodels.resources import __version__ as __version__
lazy from lcmodels.training.bundle import ModelBundle
lazy from lcmodels.workspace.mappings import save_mapping
lazy from lcmodels.workspace.purchase_store import list_purchases, mark_as_bought, undo_purchase
lazy from lcmodels.workspace.strategy_store import SavedStrategy, load_strategy, save_strategy

# By default, idle OpenMP and OpenBLAS threads spin, which takes the cores from the threads and processes that have
# work. The libraries read these settings when they load, and background jobs inherit them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # The minimum: 2 ** 4 cycles.

__all__ = [
    "Account",
    "AccountResult",
    "Backtest",
    "Book",
    "CashFlowModel",
    "Estimate",
    "Evaluation",
    "Filter",
    "InputError",
    "LoanEncoder",
    "Mandate",
    "ModelBundle",
    "ModelComparison",
    "Monitoring",
    "Order",
    "Purchase",
    "PurchaseBacktest",
    "Ranking",
    "Reproduction",
    "SavedStrategy",
    "Settings",
    "Strategy",
    "Stress",
    "Valuation",
    "VintageWalkForward",
    "WalkForwardResult",
    "backtest_account",
    "check_mapping",
    "combine_holdings",
    "compare_models",
    "evaluate",
    "held_ids",
    "list_purchases",
    "load_model",
    "load_strategy",
    "mark_as_bought",
    "model_card",
    "monitor_holdings",
    "order",
    "past_valuations",
    "propose_mapping",
    "rank",
    "read_listings",
    "read_loans",
    "reproduce",
    "reproduce_wu",
    "save_mapping",
    "save_model",
    "save_strategy",
    "simulate",
    "train",
    "undo_purchase",
    "value",
    "walk_forward",
]
