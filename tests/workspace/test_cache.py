"""The cache never changes a result, and no entry outlives its source files."""

import mmap
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.progress import ignore_progress
from lcmodels.tasks import train_to_bytes
from lcmodels.workspace import cache, data_store
from lcmodels.workspace.scored_loans import load_evaluation_with_loans
from samples import make_loan_frame, write_csv


def list_entries(workspace_root):
    return list((workspace_root / "cache").iterdir())


def test_cached_book_equals_parsed_book_and_is_writable(tmp_path):
    path = write_csv(make_loan_frame(300), tmp_path)
    expected = lc.read_loans(path, cache=False)
    for _ in range(2):
        book = lc.read_loans(path)
        pd.testing.assert_frame_equal(book.loans, expected.loans, check_exact=True)
        assert replace(book, loans=None) == replace(expected, loans=None)
        book.loans.iloc[0] = book.loans.iloc[1]


def test_uncached_read_does_not_create_workspace(workspace_root, tmp_path):
    assert len(lc.read_loans(write_csv(make_loan_frame(30), tmp_path), cache=False).loans) == 30
    assert not workspace_root.exists()


def test_nested_frames_round_trip():
    frames = {
        "indexed": pd.DataFrame({"a": [1.5, np.nan], "n": [1, 2], "b": [np.inf, np.nan]}, index=["x", "y"]),
        "floats": pd.DataFrame({"a": [1.5, np.nan], "b": [2.0, 3.0]}),
        "empty": pd.DataFrame({"a": [], "b": []}),
    }
    cache.put_entry("key", (np.float64(0.5), frames), [])
    number, cached_frames = cache.get_entry("key", tuple[float, dict[str, pd.DataFrame]])
    assert (number, cache.get_entry("other", float), cache.get_entry("key", str)) == (0.5, None, None)
    for name, expected in frames.items():
        pd.testing.assert_frame_equal(cached_frames[name], expected)


def test_numeric_columns_are_memory_mapped():
    cache.put_entry("key", pd.DataFrame({"a": [1.0, 2.0], "b": [np.nan, 3.0]}), [])
    owner = cache.get_entry("key", pd.DataFrame)["b"].to_numpy()
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)


@pytest.mark.slow
@pytest.mark.parametrize("file_name", ["0.arrow", "index.msgpack"])
@pytest.mark.parametrize("relative_offset", [0, 0.02, 0.5, 0.97])
def test_corrupted_entry_is_rebuilt(workspace_root, tmp_path, file_name, relative_offset):
    path = write_csv(make_loan_frame(1_000), tmp_path)
    expected = lc.read_loans(path).loans.copy()
    (entry,) = list_entries(workspace_root)
    content = (entry / file_name).read_bytes()
    start = int(relative_offset * len(content))
    end = start + len(content) // 100
    (entry / file_name).write_bytes(content[:start] + bytes(end - start) + content[end:])
    pd.testing.assert_frame_equal(lc.read_loans(path).loans, expected)
    assert (entry / file_name).read_bytes() == content


def test_missing_frame_file_is_a_miss(workspace_root):
    cache.put_entry("key", pd.DataFrame({"a": [1.0]}), [])
    (list_entries(workspace_root)[0] / "0.arrow").unlink()
    assert cache.get_entry("key", pd.DataFrame) is None


def test_foreign_files_and_interrupted_writes_are_removed(workspace_root):
    cache.put_entry("first", 1, [])
    shutil.copytree(list_entries(workspace_root)[0], workspace_root / "scratch" / "entry")
    (workspace_root / "cache" / "older_format").write_bytes(b"rows")
    cache.put_entry("second", 2, [])
    assert cache.get_entry("second", int) == 2
    assert (len(list_entries(workspace_root)), list((workspace_root / "scratch").iterdir())) == (2, [])


def test_eviction_keeps_newest_entry(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1)
    cache.put_entry("old", 1, [])
    for path in cache.get_workspace_root().glob("cache/*/*"):
        os.utime(path, (0, 0))
    cache.put_entry("new", 2, [])
    assert (cache.get_entry("old", int), cache.get_entry("new", int)) == (None, 2)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["delete_data", "unlink", "overwrite"])
def test_entries_are_removed_with_source_file(workspace_root, history_file, tmp_path, change):
    with history_file.open("rb") as file:
        path = workspace_root / "data" / data_store.add_data("mine.csv", file)[0]
    other_path = write_csv(make_loan_frame(20), tmp_path)
    lc.read_loans(other_path)
    expected_entries = list_entries(workspace_root)
    bundle, content = train_to_bytes(lc.read_loans(path), lc.Settings(models=("ridge",)), ignore_progress)
    (model_path := tmp_path / "mine.lcm").write_bytes(content)
    lc.read_loans([other_path, path])
    assert load_evaluation_with_loans(bundle, model_path).loans.holdout is not None
    if change == "delete_data":
        data_store.delete_data("mine.csv")
    else:
        path.unlink() if change == "unlink" else path.write_text("other rows")
        lc.read_loans(other_path)
    assert list_entries(workspace_root) == expected_entries
    assert load_evaluation_with_loans(bundle, model_path).loans.holdout is None


@pytest.mark.slow
def test_cache_hit_imports_no_parser_or_model_library(history_file):
    script = (
        "import sys; from lcmodels.cli import main; main(['inspect', sys.argv[1]]);"
        "print(sorted({'polars', 'xgboost', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, history_file]
    miss, hit = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert "polars" in miss.stdout
    assert hit.stdout.endswith("[]\n")
