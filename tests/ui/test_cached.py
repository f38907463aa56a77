import weakref

import numpy as np

from lcmodels.ui import cached


def test_value_is_released_with_its_last_session(monkeypatch):
    first, second = cached._Session(), cached._Session()
    references = []
    for session in (first, second):
        monkeypatch.setattr(cached, "_get_session", lambda session=session: session)
        references.append(weakref.ref(cached.get_or_compute("shared array", lambda _: np.ones(3))))
    assert references[0]() is references[1]()
    first._release()
    assert references[0]() is not None
    second._release()
    assert references[0]() is None
    assert cached.get_or_compute("shared array", lambda _: "recomputed") == "recomputed"
