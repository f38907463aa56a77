import errno
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import lcmodels as lc
from lcmodels.workspace import data_store, model_store, strategy_store
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame, write_csv

pytestmark = pytest.mark.slow


def list_saved_files(workspace_root):
    return sorted(
        path.name
        for path in workspace_root.rglob("*")
        if path.is_file() and path.parent != workspace_root and "cache" not in path.parts
    )


@pytest.mark.parametrize("name", ["../../out.csv", "/etc/passwd", "..\\out.csv", "con.csv", ".hidden", "x" * 400])
def test_upload_stays_in_data_directory(workspace_root, name):
    stored_name, _ = data_store.add_data(name, io.BytesIO(b"loans"))
    assert data_store.list_data_files()[stored_name].parent == (workspace_root / "data").resolve()


def test_link_to_outside_is_not_listed(workspace_root, history_file):
    data_store.add_data("mine.csv", io.BytesIO(b"loans"))
    (workspace_root / "data" / "link.csv").symlink_to(history_file)
    assert list(data_store.list_data_files()) == ["mine.csv"]


def test_upload_never_replaces_file():
    results = [data_store.add_data("a.csv", io.BytesIO(content)) for content in (b"1", b"2", b"1")]
    assert results == [("a.csv", True), ("a (2).csv", True), ("a.csv", False)]


def test_concurrent_saves_keep_every_model(model_file):
    with ThreadPoolExecutor(3) as pool:
        names = set(pool.map(model_store.add_model, ["Mine"] * 3, [model_file.read_bytes()] * 3))
    assert names == {"Mine", "Mine (2)", "Mine (3)"}


def test_full_disk_leaves_workspace_unchanged(workspace_root, model_file, monkeypatch):
    model_store.add_model("Mine", model_file.read_bytes())

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(lc.InputError, match="No space left"):
        model_store.add_model("Mine", model_file.read_bytes())
    assert list_saved_files(workspace_root) == ["Mine.lcm"]


def test_cache_follows_file_and_survives_corruption(workspace_root, tmp_path):
    assert [len(lc.read_loans(write_csv(make_loan_frame(count), tmp_path)).loans) for count in (10, 20)] == [10, 20]
    for path in (workspace_root / "cache").glob("*/*"):
        path.write_bytes(b"damaged")
    assert len(lc.read_loans(tmp_path / "loans.csv").loans) == 20


def test_strategy_outlives_model_and_is_never_overwritten(workspace_root, model_file):
    name = model_store.add_model("Mine", model_file.read_bytes())
    model, strategy = model_store.list_model_files()[name], lc.Strategy("ridge", 0.03, (lc.Filter("grade", ("B",)),))
    lc.save_strategy("Careful", model, strategy)
    with pytest.raises(lc.InputError, match="already"):
        lc.save_strategy("Careful", model, strategy)
    model_store.delete_model(name)
    saved = lc.load_strategy("Careful")
    assert (saved.strategy, saved.model_path.read_bytes()) == (strategy, model_file.read_bytes())
    strategy_store.delete_strategy("Careful")
    assert list_saved_files(workspace_root) == []


@pytest.mark.parametrize("name", ["Tom's model", "../up", "50%25", ".hidden", "con", "a:b*c?", "Prêts 😀", "dot."])
def test_model_name_round_trips(workspace_root, model_file, name):
    assert model_store.add_model(name, model_file.read_bytes()) == name
    assert model_store.list_model_files()[name].parent == workspace_root / "models"
    model_store.delete_model(name)
    assert list_saved_files(workspace_root) == []


def test_copied_model_can_be_deleted(workspace_root, model_file):
    (ensure_workspace_directory("models") / "Tom's & Ann's.lcm").write_bytes(model_file.read_bytes())
    model_store.delete_model("Tom's & Ann's")
    assert list_saved_files(workspace_root) == []


def test_similar_strategy_names_do_not_collide(model_file):
    for name, min_return in {"DTI <20": 0.01, "DTI >20": 0.02, "DTI _20": 0.03}.items():
        assert lc.save_strategy(name, model_file, lc.Strategy("ridge", min_return)) == name
    strategy_store.delete_strategy("DTI <20")
    assert {name: saved.strategy.min_return for name, saved in strategy_store.load_strategies().items()} == {
        "DTI >20": 0.02,
        "DTI _20": 0.03,
    }
    with pytest.raises(lc.InputError, match="no strategy named DTI <20"):
        lc.load_strategy("DTI <20")


def test_format_1_strategy_opens_by_original_name():
    document = {"format": 1, "model": "Mine", "sha256": "0", "strategy": {"by": "ridge", "min_return": 0.03}}
    (ensure_workspace_directory("strategies") / "DTI _20.json").write_text(json.dumps(document))
    assert [lc.load_strategy(name).strategy.min_return for name in ("DTI <20", "DTI _20")] == [0.03, 0.03]


def test_format_1_percent_bounds_become_fractions():
    filters = [{"field": "dti", "high": 20}, {"field": "int_rate", "low": 0.1}, {"field": "annual_inc", "low": 50_000}]
    document = {"format": 1, "model": "Mine", "sha256": "0", "strategy": {"filters": filters}}
    (ensure_workspace_directory("strategies") / "Old.json").write_text(json.dumps(document))
    assert [item.low or item.high for item in lc.load_strategy("Old").strategy.filters] == [0.2, 0.1, 50_000]


@pytest.mark.parametrize(
    "overrides",
    [{"filters": []}, {"strategy": {"filter": []}}, {"strategy": {"filters": [{"field": "dti", "hi": 0.2}]}}],
    ids=["file", "strategy", "filter"],
)
def test_strategy_with_unknown_key_is_rejected(overrides):
    document = {"format": 1, "model": "Mine", "sha256": "0", "strategy": {}} | overrides
    (ensure_workspace_directory("strategies") / "Typo.json").write_text(json.dumps(document))
    with pytest.raises(lc.InputError, match="unknown field"):
        lc.load_strategy("Typo")


def test_save_strategy_rejects_min_return_in_percent(model_file):
    with pytest.raises(lc.InputError, match="min_return"):
        lc.save_strategy("Percent", model_file, lc.Strategy("cashflow", 8))
    assert strategy_store.load_strategies() == {}
