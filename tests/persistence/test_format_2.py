"""Format 2's schema is fixed, and its files open in every later version. Files in frozen/ never change."""

import json
import shutil
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import pytest
from msgspec import inspect

import lcmodels as lc
from lcmodels.evaluation.splits import SplitMethod
from lcmodels.training.bundle import ModelBundle
from samples import score_in_file_order

FROZEN_DIRECTORY = Path(__file__).parents[1] / "frozen"
FORMAT_DIRECTORY = FROZEN_DIRECTORY / "format_2"
EXPECTED = json.loads((FORMAT_DIRECTORY / "expected.json").read_text())
FROZEN_LINES = set((FORMAT_DIRECTORY / "schema.txt").read_text().splitlines())
# Keys added since format 2 was frozen, and the exact types of those in NARROWED_LINES. Only ever append to this file.
ADDED_LINES = set(Path(__file__).with_name("schema_additions.txt").read_text().splitlines())
# schema.txt gives these as any string and any map, though no release wrote or read more than ADDED_LINES allows.
NARROWED_LINES = {line for line in FROZEN_LINES if line.endswith((".form: StrType", ".statuses[][]: StrType"))}


def has_frozen_key(path):
    return any(line.startswith((f"{path}:", f"{path}.", f"{path}[", f"{path}<")) for line in FROZEN_LINES)


def describe_type(info, path="run"):
    """Yield a line for every stored key's type, tag and default, in schema.txt's notation."""
    match info:
        case inspect.StructType():
            path += f"<{info.tag}>" if info.tag else ""
            if info.array_like or info.tag_field not in (None, "type"):
                yield f"{path} is not a map tagged by type"
            for field in info.fields:
                yield from describe_field(field, path, info.cls.__struct_config__.omit_defaults)
        case inspect.UnionType():
            for member in info.types:
                yield from describe_type(member, path)
        case inspect.ListType() | inspect.VarTupleType():
            yield from describe_type(info.item_type, f"{path}[]")
        case inspect.DictType():
            yield from describe_type(info.value_type, f"{path}[]")
        case inspect.CustomType() if info.cls is np.ndarray:
            yield f"{path}: TupleType"
        case inspect.EnumType():
            yield f"{path}: LiteralType {sorted(member.value for member in info.cls)}"
        case inspect.LiteralType():
            yield f"{path}: LiteralType {sorted(info.values)}"
        case _:
            yield f"{path}: {type(info).__name__}"


def describe_field(field, parent_path, omits_defaults):
    path = f"{parent_path}.{field.encode_name}"
    yield from describe_type(field.type, path)
    if field.required:
        if has_frozen_key(parent_path) and not has_frozen_key(path):
            yield f"{path} is new and has no default"
        return
    # A default is no part of the format if every file has the key.
    is_optional = any(line.startswith(f"{path} = ") for line in FROZEN_LINES)
    if is_optional or omits_defaults or not has_frozen_key(path):
        default = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
        yield f"{path} = {msgspec.msgpack.decode(msgspec.msgpack.encode(default))!r}"


def find_schema_changes(info):
    return set(describe_type(info)) ^ ((FROZEN_LINES - NARROWED_LINES) | ADDED_LINES)


def test_schema_is_unchanged():
    assert find_schema_changes(inspect.type_info(ModelBundle)) == set()
    assert not any(line.endswith("has no default") for line in ADDED_LINES)


def get_field(info, key):
    return next(field for field in info.fields if field.encode_name == key)


def get_cash_flow_type(info):
    models = get_field(get_field(info, "tested").type.item_type, "models").type.value_type
    return next(member for member in get_field(models, "model").type.types if member.tag == "cashflow")


def get_seed_field(info):
    return get_field(get_field(info, "settings").type, "seed")


def make_field(key, **options):
    return inspect.Field(key, key, inspect.IntType(), **options)


SCHEMA_MUTATIONS = {
    "renamed key": lambda info: setattr(get_seed_field(info), "encode_name", "random_state"),
    "removed key": lambda info: setattr(info, "fields", info.fields[1:]),
    "changed type": lambda info: setattr(get_seed_field(info), "type", inspect.FloatType()),
    "widened type": lambda info: setattr(get_seed_field(info), "type", inspect.type_info(int | None)),
    "narrowed type": lambda info: setattr(get_field(info, "split"), "type", inspect.type_info(Literal["a"])),
    "changed tag": lambda info: setattr(get_cash_flow_type(info), "tag", "competing_risks"),
    "changed tag key": lambda info: setattr(get_cash_flow_type(info), "tag_field", "kind"),
    "changed default": lambda info: setattr(get_field(info, "current_month"), "default", 0),
    "changed default of added key": lambda info: setattr(get_field(info, "split_method"), "default", "random"),
    "removed default": lambda info: setattr(get_field(info, "current_month"), "required", True),
    "new required key": lambda info: setattr(info, "fields", (*info.fields, make_field("new"))),
    "unlisted key": lambda info: setattr(info, "fields", (*info.fields, make_field("new", required=False, default=0))),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCHEMA_MUTATIONS)
def test_schema_change_is_detected(name):
    info = inspect.type_info(ModelBundle)
    changes_before = find_schema_changes(info)
    SCHEMA_MUTATIONS[name](info)
    new_changes = find_schema_changes(info) - changes_before
    assert new_changes
    assert name != "new required key" or "run.new is new and has no default" in new_changes


def test_models_keep_scores_and_backtest(workspace_root):
    shutil.copytree(FORMAT_DIRECTORY / "strategies", workspace_root / "strategies")
    saved = lc.load_strategy("Frozen <2>")
    bundle, loans_path = lc.load_model(saved.model_path), FROZEN_DIRECTORY / "simulated_loans.csv"
    assert bundle.model_names == list(EXPECTED["scores"])
    assert bundle.split_method is SplitMethod.TIME
    for name, expected in EXPECTED["scores"].items():
        np.testing.assert_allclose(score_in_file_order(bundle, loans_path, name), np.array(expected, float), atol=1e-5)
    walk_forward = bundle.evaluation.walk_forward
    assert walk_forward.ranges[walk_forward.latest_range_name].backtest.edge.value == EXPECTED["edge"]
    table = lc.rank(bundle, loans_path, saved.strategy).table
    assert table["id"][table["selected"]].tolist() == EXPECTED["selected"]
    assert lc.value(bundle, loans_path, 0.08).price == pytest.approx(EXPECTED["price"], abs=1e-5)


def test_labelled_table_model_keeps_scores():
    bundle = lc.load_model(FORMAT_DIRECTORY / "table.lcm")
    table = lc.rank(bundle, FROZEN_DIRECTORY / "simulated_table.csv").table.sort_index()
    np.testing.assert_allclose(table["expected_loss"], EXPECTED["table"], atol=1e-5)
    assert bundle.split_method is SplitMethod.RANDOM
