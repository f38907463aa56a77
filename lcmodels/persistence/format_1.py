"""The migration of model files from format 1. No other code knows that format."""

import msgspec
import numpy as np
import xgboost

from lcmodels.arrays import Array
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from lcmodels.models.tree_validation import validate_trees
from lcmodels.persistence.codec import Document, decode_array, encode_array

# Format 1 supported only LendingClub, and did not store these constants.
_TERMS = [36, 60]
_SUB_GRADES_PER_GRADE = 5
_FEES = {"payment_fee": 0.01, "free_payoff_months": 12, "balance_fee": 0.0, "default_lag": 4, "recovery_lag": 8}
_SERVICING = msgspec.to_builtins(LENDING_CLUB.servicing) | _FEES
_NO_PARENT = 2**31 - 1  # XGBoost's parent index for a root node.


def migrate_bundle(bundle: Document) -> None:
    """Migrate a decoded bundle from format 1 to format 2, in place."""
    bundle["lender"] = msgspec.to_builtins(LENDING_CLUB)
    bundle["training_keys"] = bundle.pop("seen")
    bundle["baselines"]["steps"] = _SUB_GRADES_PER_GRADE
    for pipeline in filter(None, [*bundle["tested"], bundle["current"]]):
        _migrate_encoder(pipeline["encoder"])
        for trained_model in pipeline["models"].values():
            _migrate_model(trained_model["model"])
    evaluation = bundle["evaluation"]
    evaluation["grade_title"] = LENDING_CLUB.grade_title
    for metrics in filter(None, (evaluation[name] for name in ("train", "test", "later"))):
        for backtest in filter(None, (result["backtest"] for result in metrics["results"].values())):
            _migrate_backtest(backtest, metrics["period"])


def _migrate_encoder(encoder: Document) -> None:
    encoder["variables"] = encoder.pop("facts")
    for variable in encoder["variables"]:
        variable["steps"] = _SUB_GRADES_PER_GRADE if variable["name"] == "sub_grade" else 1
    for feature in encoder["numbers"] + encoder["categories"]:
        feature["variable"] = feature.pop("fact")


def _migrate_model(model: Document) -> None:
    """Migrate a model and those nested in it. Format 1 used class names as tags."""
    for child in model.values():
        if isinstance(child, dict):
            _migrate_model(child)
    if "type" in model:
        model["type"] = model["type"].lower()
    if model.get("type") == "cashflow":
        model["servicing"] = _SERVICING
        model["default"]["terms"] = model["prepay"]["terms"] = _TERMS
    if model.get("type") == "trees":
        arrays = [decode_array(model.pop(key)) for key in ("sizes", "left", "feature", "value")]
        model["model"] = _build_booster_json(model["width"], *arrays)


def _migrate_backtest(backtest: Document, period: str) -> None:
    """Add format 2's keys. Format 1 tested only matured loans, so cash_share is 1; figures it lacked are NaN."""
    curve = backtest["curve"]
    threshold_count = len(decode_array(curve["m"]))
    missing_values = encode_array(np.full(threshold_count, np.nan))
    curve |= dict.fromkeys(["by_balance", "by_balance_margin", "actual_over_expected"], missing_values)
    curve["cash_share"] = encode_array(np.ones(threshold_count))
    issue_months = np.array(period.split(" to "), "datetime64[M]").astype(int)
    backtest |= {"months": int(np.ptp(issue_months)) + 1 if period else 0, "treasury": np.nan}


def _build_booster_json(feature_count: int, node_counts: Array, *node_arrays: Array) -> bytes:
    """Convert format 1's trees to XGBoost's JSON. Each of node_arrays concatenates the nodes of all trees."""
    arrays_by_tree = zip(*(np.split(array, node_counts.cumsum()[:-1]) for array in node_arrays), strict=True)
    trees = [_build_tree_json(index, feature_count, *arrays) for index, arrays in enumerate(arrays_by_tree)]
    ensemble = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(len(trees) + 1)),
        "tree_info": [0] * len(trees),
        "trees": trees,
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": ensemble},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": str(feature_count)},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    model = msgspec.json.encode({"learner": learner, "version": [3, 0, 0]})
    validate_trees(model, feature_count)
    return bytes(xgboost.Booster(model_file=bytearray(model)).save_raw("json"))


def _build_tree_json(index: int, feature_count: int, left: Array, feature: Array, value: Array) -> Document:
    """Convert one tree from per-node arrays. left is a split's left child; its right child is the next node."""
    splits = np.flatnonzero(left > 0)
    parents = np.full(len(left), _NO_PARENT)
    parents[left[splits]] = parents[left[splits] + 1] = splits
    return {
        "id": index,
        "tree_param": {"num_feature": str(feature_count), "num_nodes": str(len(left)), "size_leaf_vector": "1"},
        "left_children": left.tolist(),
        "right_children": (left + (left > 0)).tolist(),
        "parents": parents.tolist(),
        "split_indices": feature.tolist(),
        "split_conditions": msgspec.Raw(f"[{','.join(map('{:.8e}'.format, value.tolist()))}]"),
        **{name: [0] * len(left) for name in ("default_left", "split_type")},
        **{name: [0.0] * len(left) for name in ("base_weights", "loss_changes", "sum_hessian")},
        **{f"categories{suffix}": [] for suffix in ("", "_nodes", "_segments", "_sizes")},
    }
