import os
import threading

from lcmodels.io.atomic import sync_file


def test_background_sync_outlives_the_file_object(tmp_path, monkeypatch):
    is_closed, is_synced, synced_sizes = threading.Event(), threading.Event(), []

    def record_sync(descriptor):
        is_closed.wait(30)
        synced_sizes.append(os.fstat(descriptor).st_size)
        is_synced.set()

    monkeypatch.setattr(os, "fsync", record_sync)
    with (tmp_path / "upload").open("wb") as file:
        file.write(b"loans")
        sync_file(file, in_background=True)
    is_closed.set()
    assert is_synced.wait(30)
    assert synced_sizes == [5]
