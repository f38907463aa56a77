import hashlib
import io
import json
import pickle
import zipfile
from functools import reduce
from operator import getitem

import msgspec
import numpy as np
import pytest
from hypothesis import given, strategies

import lcmodels as lc
from lcmodels.persistence.model_file import STARTER_PATH, read_model, serialize_model


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json")), archive.read("run.msgpack")


def build_archive(manifest, content, update_checksum=True):
    checksum = {"sha256": hashlib.sha256(content).hexdigest()} if update_checksum else {}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | checksum))
        archive.writestr("run.msgpack", content)
    return buffer


def test_round_trip_preserves_scores(bundle, model_file, listing):
    loaded = lc.load_model(model_file)
    for name in bundle.model_names:
        assert lc.rank(loaded, listing, lc.Strategy(name)).table.equals(
            lc.rank(bundle, listing, lc.Strategy(name)).table
        )
    assert msgspec.json.encode(loaded.summary()) == msgspec.json.encode(bundle.summary())


@pytest.mark.slow
def test_file_contains_no_loan_row(bundle, model_file, book):
    assert not any(loan.encode() in read_members(model_file)[1] for loan in book.loans["id"][:300])
    rows = {row.tobytes() for row in bundle.production_pipeline.encoder.read_variables(book.loans).T}
    assert rows.isdisjoint(probe.tobytes() for probe in bundle.production_pipeline.probes.T)


def test_save_refuses_to_overwrite(bundle, model_file):
    with pytest.raises(lc.InputError, match="exists already"):
        lc.save_model(bundle, model_file)


def test_pickle_is_rejected_unexecuted(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(lc.InputError, match="pickle"):
        read_model(io.BytesIO(pickle.dumps(Payload())), "model.lcm")
    assert not (tmp_path / "ran").exists()


def test_invalid_archives_are_rejected(model_file, monkeypatch):
    manifest, content = read_members(model_file)
    cases = {
        "truncated": io.BytesIO(model_file.read_bytes()[:-500]),
        "checksum": build_archive(manifest, content[:-1] + b"?", update_checksum=False),
        "newer lcmodels": build_archive(manifest | {"format": 3}, content),
        "not an lcmodels model": io.BytesIO(b"id,loan_amnt"),
    }
    for message, file in cases.items():
        with pytest.raises(lc.InputError, match=message):
            read_model(file, "model.lcm")
    monkeypatch.setattr("lcmodels.persistence.model_file.MAX_MODEL_BYTES", 1000)
    with pytest.raises(lc.InputError, match="past the limit"):
        lc.load_model(model_file)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("split_conditions", 0.5, "probe loans"),
        ("left_children", 10**6, "malformed"),
        ("left_children", 1, "malformed"),
        ("parents", 10**6, "malformed"),
        ("split_indices", -7, "malformed"),
        ("split_type", 1, "malformed"),
    ],
)
def test_modified_trees_are_rejected_despite_valid_checksum(model_file, key, value, message):
    manifest, content = read_members(model_file)
    document = msgspec.msgpack.decode(content)
    trees = document["current"]["models"]["cashflow"]["model"]["default"]["trees"]
    model = json.loads(trees["model"])
    for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
        tree[key] = [value] * len(tree[key])
    trees["model"] = json.dumps(model).encode()
    with pytest.raises(lc.InputError, match=message):
        read_model(build_archive(manifest, msgspec.msgpack.encode(document)), "model.lcm")


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        (["loans"], [], "unknown field `loans`"),
        (["tested", 0, "encoder", "numbers", 0, "typo"], 1, "unknown field `typo`"),
        (["current", "models", "cashflow", "model", "default", "typo"], 1, "unknown field `typo`"),
        (["training_keys", "ids"], ["|O", [1], bytes(8)], "Invalid enum value"),
        (["training_keys", "ids"], ["<U2", [1], bytes(8)], "Invalid enum value"),
        (["training_keys", "ids"], ["<u8", [2], bytes(8)], "cannot reshape"),
        (["training_keys", "ids"], 7, "Expected `array`"),
    ],
)
def test_unknown_keys_and_invalid_arrays_are_rejected(model_file, key_path, value, message):
    manifest, content = read_members(model_file)
    document = msgspec.msgpack.decode(content)
    reduce(getitem, key_path[:-1], document)[key_path[-1]] = value
    with pytest.raises(lc.InputError, match=f"model.lcm is damaged: .*{message}"):
        read_model(build_archive(manifest, msgspec.msgpack.encode(document)), "model.lcm")


def test_loan_rows_cannot_be_saved(bundle, book):
    class BundleWithLoans(type(bundle), kw_only=True):
        loan_ids: list[str]

    with pytest.raises(ValueError, match="unknown field `loan_ids`"):
        serialize_model(BundleWithLoans(**msgspec.structs.asdict(bundle), loan_ids=book.loans["id"].tolist()))
    with pytest.raises(TypeError, match="cannot hold a DataFrame"):
        serialize_model(msgspec.structs.replace(bundle, left_out=book.loans))
    keys_with_text = msgspec.structs.replace(bundle.training_keys, months=book.loans["id"].to_numpy(str))
    with pytest.raises(ValueError, match="Invalid enum value"):
        serialize_model(msgspec.structs.replace(bundle, training_keys=keys_with_text))


@pytest.mark.slow
@given(strategies.integers(0, 2**32))
def test_random_corruption_is_rejected_or_harmless(model_file, listing, seed):
    manifest, content = read_members(model_file)
    damaged, rng = np.frombuffer(content, np.uint8).copy(), np.random.default_rng(seed)
    damaged[rng.integers(0, 60_000, 3)] = rng.integers(0, 256, 3)
    try:
        loaded = read_model(build_archive(manifest, damaged.tobytes()), "model.lcm")
    except lc.InputError as error:
        assert "model.lcm is damaged" in str(error)
    else:
        assert len(lc.rank(loaded, listing).table) == 300


def test_starter_is_small_and_trained_on_real_loans(starter):
    assert STARTER_PATH.stat().st_size < 8e6
    assert not starter.evaluation.simulated
    assert starter.evaluation.walk_forward.latest_range_name == "2016-2018"


def test_starter_default_threshold_selects_about_top_decile(starter, data_directory):
    loans = lc.read_loans(data_directory / "history/accepted_2012_2018.csv.gz")
    latest = loans[loans.loans["issue_d"].dt.year == 2018]
    assert 0.05 < lc.rank(starter, latest).selected_share < 0.2
