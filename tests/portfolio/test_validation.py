"""Invalid API parameters raise InputError with the parameter's name."""

import math
import re

import msgspec
import pytest

import lcmodels as lc

INVALID_CALLS = [
    ("min_return=8; expected a fraction", lambda bundle, book: lc.rank(bundle, book, lc.Strategy(min_return=8))),
    ("min_return=nan", lambda bundle, book: lc.rank(bundle, book).with_strategy(lc.Strategy(min_return=math.nan))),
    ('min_return="8%"', lambda bundle, book: lc.rank(bundle, book, lc.Strategy(min_return="8%"))),
    ("strategy=0.08", lambda bundle, book: lc.rank(bundle, book, 0.08)),
    ("top=10", lambda *_: lc.Strategy(top=10)),
    ("by=0.08", lambda *_: lc.Strategy(0.08)),
    ("filters=['grade=C']", lambda *_: lc.Strategy(filters=["grade=C"])),
    ('high="0.2"', lambda *_: lc.Filter("dti", high="0.2")),
    ('exclude="no"', lambda *_: lc.Filter("dti", high=0.2, exclude="no")),
    ('budget="1000"', lambda *_: lc.Mandate("1000")),
    ("note=0", lambda *_: lc.Mandate(1000, 0)),
    ("max_share=0.3", lambda *_: lc.Mandate(1000, max_share=0.3)),
    ("max_share['grade']=30", lambda *_: lc.Mandate(1000, max_share={"grade": 30})),
    ("fee=1", lambda *_: lc.Mandate(1000, fee=1)),
    ("mandate=1000", lambda bundle, book: lc.order(lc.rank(bundle, book), 1000)),
    ("ranking=<Book>", lambda _, book: lc.order(book, lc.Mandate(1000))),
    ("held=<Mandate>", lambda bundle, book: lc.order(lc.rank(bundle, book), lc.Mandate(100), lc.Mandate(100))),
    ("model=None", lambda _, book: lc.rank(None, book)),
    ('model="mine.lcm"', lambda _, book: lc.evaluate("mine.lcm", book)),
    ("settings=<Settings>", lambda bundle, book: lc.evaluate(bundle, book, settings=lc.Settings())),
    ("score=3", lambda _, book: lc.evaluate(None, book, score=3)),
    ('other_lender="no"', lambda bundle, book: lc.value(bundle, book, other_lender="no")),
    ("progress=True", lambda _, book: lc.train(book, progress=True)),
    ("scenario=2", lambda bundle, book: lc.value(bundle, book, scenario=2)),
    ("cdr=8", lambda *_: lc.Stress(cdr=8).validate()),
    (
        'defaults="2"',
        lambda bundle, book: lc.order(lc.rank(bundle, book), lc.Mandate(100)).projection.under(lc.Stress("2")),
    ),
    ("yield_=8", lambda _, book: lc.past_valuations(book, 8)),
    ("dates=[2011]", lambda _, book: lc.past_valuations(book, dates=[2011])),
]


@pytest.mark.parametrize(("message", "call"), INVALID_CALLS, ids=[message for message, _ in INVALID_CALLS])
def test_invalid_parameter_is_named(starter, listing, message, call):
    with pytest.raises(lc.InputError, match=re.escape(f"Got {message}")):
        call(starter, listing)


def test_stored_strategy_with_out_of_range_threshold_still_decodes():
    assert msgspec.json.decode('{"min_return": 8}', type=lc.Strategy).min_return == 8
