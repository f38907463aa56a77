"""Validation of a stored XGBoost model before loading it. XGBoost crashes on an index that is out of range."""

from itertools import chain
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array

_MAX_TREE_DEPTH = 64


class _TreeParameters(Struct):
    num_feature: int
    num_nodes: int
    size_leaf_vector: Literal["0", "1"]
    num_deleted: Literal["0"] = "0"


class _Tree(Struct):
    id: int
    tree_param: _TreeParameters
    left_children: list[int]  # -1 at a leaf
    right_children: list[int]
    parents: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    split_type: list[Literal[0]]  # numeric splits only
    default_left: list[int]
    categories_nodes: tuple[()]


class _EnsembleParameters(Struct):
    num_trees: int


class _Ensemble(Struct):
    gbtree_model_param: _EnsembleParameters
    iteration_indptr: list[int]
    tree_info: list[Literal[0]]  # one output
    trees: list[_Tree]


class _Booster(Struct):
    name: Literal["gbtree"]
    model: _Ensemble


class _LearnerParameters(Struct):
    num_feature: int
    num_class: Literal["0"]
    num_target: Literal["1"] = "1"


class _Learner(Struct):
    gradient_booster: _Booster
    learner_model_param: _LearnerParameters


class _Model(Struct):
    learner: _Learner


def validate_trees(model: bytes, feature_count: int) -> None:
    """Raise ValueError unless the JSON is a sum of well-formed trees over feature_count features."""
    try:
        learner = msgspec.json.decode(model, type=_Model, strict=False).learner
        is_valid = learner.learner_model_param.num_feature == feature_count < 10**6
        is_valid = is_valid and _is_valid_ensemble(learner.gradient_booster.model, feature_count)
    except msgspec.DecodeError, OverflowError:
        is_valid = False
    if not is_valid:
        raise ValueError("its trees are malformed")


def _is_valid_ensemble(ensemble: _Ensemble, feature_count: int) -> bool:
    trees, round_offsets = ensemble.trees, ensemble.iteration_indptr
    sizes = np.array([tree.tree_param.num_nodes for tree in trees])
    node_fields = ["left_children", "right_children", "parents", "split_indices", "split_conditions", "default_left"]
    if not (
        [tree.id for tree in trees] == list(range(ensemble.gbtree_model_param.num_trees))
        and 0 < len(trees) == len(ensemble.tree_info)
        and round_offsets == sorted(round_offsets)
        and round_offsets[:1] + round_offsets[-1:] == [0, len(trees)]
        and all(len(getattr(tree, name)) == tree.tree_param.num_nodes > 0 for tree in trees for name in node_fields)
    ):
        return False
    left, right, parent, feature = (
        np.fromiter(chain.from_iterable(getattr(tree, name) for tree in trees), np.int64) for name in node_fields[:4]
    )
    is_split, roots = left != -1, sizes.cumsum() - sizes
    offsets, split_nodes = np.repeat(roots, sizes), np.flatnonzero(is_split)  # Offsets number nodes across all trees.
    return bool(
        0 <= feature.min() <= feature.max() < feature_count
        and np.all(right == left + is_split)
        and np.all(~is_split | (left > 0) & (right < np.repeat(sizes, sizes)))
        and all(np.all((parent + offsets)[(child + offsets)[is_split]] == split_nodes) for child in (left, right))
        and _is_every_node_reachable(roots, left + offsets, is_split)
    )


def _is_every_node_reachable(roots: Array, left: Array, is_split: Array) -> bool:
    """Count the nodes within _MAX_TREE_DEPTH of the roots. Each has one parent, so none is counted twice."""
    level, visited_count = roots, 0
    for _ in range(_MAX_TREE_DEPTH + 1):
        visited_count += len(level)
        left_children = left[level[is_split[level]]]
        level = np.concatenate([left_children, left_children + 1])
    return visited_count == len(left) and not len(level)
