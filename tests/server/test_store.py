"""Uploads are bounded, evicted fairly, and expire."""

import threading

import pytest

from vtg import limits
from vtg.errors import StorageError
from vtg.server import store as store_module
from vtg.server.store import IN_USE_SECONDS, GoneError, Store


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "uploads")
    store.max_bytes, store.max_videos = 1000, 3
    yield store
    store.shut_down()


def add_upload(store, owner="one", size=10, idle_seconds=0):
    video = store.add_video(owner)
    store.reserve_bytes(video, size)
    (video.directory / "video").write_bytes(bytes(size))
    video.used_at -= idle_seconds
    return video


def check_exist(*videos):
    return [video.directory.exists() for video in videos]


def test_an_unused_video_expires_and_one_being_worked_on_does_not(store):
    old, fresh, held = add_upload(store, idle_seconds=limits.MAX_KEEP_SECONDS + 1), add_upload(store), add_upload(store)
    with store.hold_video(held):
        held.used_at -= limits.MAX_KEEP_SECONDS + 1
        store.delete_expired()
    assert check_exist(old, fresh, held) == [False, True, True]
    with pytest.raises(GoneError, match="Upload it again"):
        store.get_video(old.id)


def test_no_error_ends_the_expiry(tmp_path, monkeypatch):
    def fail_to_delete():
        attempts.release()
        raise PermissionError("The file is open in another process")

    monkeypatch.setattr(store_module, "EXPIRY_INTERVAL_SECONDS", 0.01)
    store, attempts = Store(tmp_path), threading.Semaphore(0)
    store.delete_expired = fail_to_delete
    store.get_directory()
    assert attempts.acquire(timeout=60) and attempts.acquire(timeout=60)
    store.shut_down()


def test_a_start_deletes_what_a_killed_server_left_and_nothing_of_a_running_one(store):
    running = add_upload(store)
    (left := store.root / "killed/video").mkdir(parents=True)
    (second := Store(store.root)).get_directory()
    second.shut_down()
    assert (left.exists(), running.directory.exists()) == (False, True)


def test_a_video_in_use_is_deleted_at_once_and_so_is_what_is_written_afterwards(store):
    video = add_upload(store)
    with store.hold_video(video):
        store.delete_video(video)
        assert check_exist(video) == [False]
        (video.directory / "indexes").mkdir(parents=True)
    assert check_exist(video) == [False]


def test_an_example_takes_no_space_and_its_file_is_never_deleted(store, tmp_path):
    (example := tmp_path / "example.mp4").write_bytes(b"film")
    videos = [add_upload(store, owner) for owner in "abc"]
    store.delete_video(store.add_video(None, example=example))
    assert (example.read_bytes(), check_exist(*videos)) == (b"film", [True] * 3)


def test_space_is_made_from_the_longest_unused_and_a_refusal_deletes_nothing(store):
    oldest, old = add_upload(store, "a", 400, 2 * IN_USE_SECONDS), add_upload(store, "b", 400, IN_USE_SECONDS + 1)
    used = add_upload(store, "c", 100)
    with pytest.raises(StorageError, match="server is full"):
        store.add_video("d", expected_bytes=950)
    with pytest.raises(StorageError, match="server is full"), store.hold_video(used, reserved_bytes=950):
        pass
    assert check_exist(oldest, old, used) == [True, True, True]
    with store.hold_video(used, reserved_bytes=300):
        assert check_exist(oldest, old, used) == [False, True, True]


def test_a_size_that_is_only_declared_takes_no_space(store):
    old = add_upload(store, "a", 400, 2 * IN_USE_SECONDS)
    store.add_video("b", expected_bytes=1000)
    assert check_exist(old, add_upload(store, "c", 500)) == [True, True]


def test_only_an_owner_of_many_videos_is_evicted_for_new_owners(store):
    greedy = [add_upload(store, "greedy") for _ in range(3)]
    with pytest.raises(StorageError, match="at most 3 videos"):
        store.add_video("greedy")
    newcomers = [add_upload(store, "a"), add_upload(store, "b")]
    for owner in ("greedy", "c"):
        with pytest.raises(StorageError, match="at most 3 videos"):
            store.add_video(owner)
    assert check_exist(*greedy, *newcomers) == [False, False, True, True, True]
