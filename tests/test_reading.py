import pytest

import lcmodels as lc


@pytest.mark.parametrize("function", [lc.rank, lc.evaluate, lc.value, lambda _, loans: lc.train(loans)])
def test_empty_book_is_rejected(starter, book, function):
    with pytest.raises(lc.InputError, match="has no loans"):
        function(starter, book[:0])
