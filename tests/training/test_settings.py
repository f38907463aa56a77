"""Validation of training parameters."""

import numpy as np
import pytest
from msgspec import structs
from sklearn.linear_model import LogisticRegression

import lcmodels as lc
from lcmodels.cli import main


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"split": "time"}, 'Got split="time"; expected one of "later", "random".'),
        ({"recipe": "Wu"}, 'Got recipe="Wu"; expected one of "standard", "li-han", "wu".'),
        ({"models": "logistic"}, 'Got models="logistic"; expected a tuple of names, such as ("logistic",).'),
        ({"exclude": "dti"}, 'Got exclude="dti"; expected a tuple of names, such as ("addr_state",).'),
        ({"extras": (1,)}, 'Got extras=(1,); expected a tuple of names, such as ("job-title",).'),
        ({"test_from": 2011}, 'Got test_from=2011; expected a month such as "2011-12".'),
        ({"test_from": "2011-13"}, 'Got test_from="2011-13"; expected a month such as "2011-12".'),
        ({"seed": -1}, "Got seed=-1; expected an integer from 0 to 4294967295."),
        ({"seed": None}, "Got seed=None; expected an integer from 0 to 4294967295."),
        ({"trees": 0}, "Got trees=0; expected an integer of at least 1."),
        ({"trees": True}, "Got trees=True; expected an integer of at least 1."),
        ({"depth": 2.5}, "Got depth=2.5; expected an integer of at least 1."),
        ({"penalty": 0}, "Got penalty=0; expected a finite number above 0."),
        ({"penalty": float("nan")}, "Got penalty=nan; expected a finite number above 0."),
        ({"tune": "no"}, 'Got tune="no"; expected True or False.'),
        ({"tune_seconds": -5}, "Got tune_seconds=-5; expected a number of at least 0."),
    ],
)
def test_invalid_setting_is_rejected(book, fields, expected):
    settings = lc.Settings(**fields)
    with pytest.raises(lc.InputError) as training_error:
        lc.train(book, settings)
    with pytest.raises(lc.InputError) as evaluation_error:
        lc.evaluate(LogisticRegression(), book, settings=settings)
    assert str(training_error.value) == str(evaluation_error.value) == expected


def test_lists_and_numpy_scalars_are_accepted(book, tmp_path):
    settings = lc.Settings(models=["logistic"], exclude=["dti"], seed=np.int64(3), penalty=np.float64(5))
    lc.save_model(lc.train(book, settings), tmp_path / "model.lcm")
    assert lc.load_model(tmp_path / "model.lcm").settings.seed == 3


def test_stored_settings_are_not_validated(bundle, tmp_path):
    settings = lc.Settings(trees=0, depth=-1, penalty=0.0, tune_seconds=-1)
    lc.save_model(structs.replace(bundle, settings=settings), tmp_path / "model.lcm")
    assert lc.load_model(tmp_path / "model.lcm").settings == settings


def test_cli_validates_settings_before_reading_files(tmp_path, capsys):
    assert main(["train", str(tmp_path / "missing.csv"), f"--out={tmp_path / 'model.lcm'}", "--test-from=soon"]) != 0
    assert 'Got test_from="soon"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (lc.walk_forward, "min_return", 8),
        (lc.walk_forward, "seed", -1),
        (lc.reproduce, "seeds", 0),
        (lc.reproduce, "sample", 0.5),
    ],
)
def test_invalid_argument_is_rejected(book, function, name, value):
    with pytest.raises(lc.InputError, match=f"Got {name}={value}; expected"):
        function(book, **{name: value})
