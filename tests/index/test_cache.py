import math
import os
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import vtg
from tests.index.test_builder import assert_same_index, build_index
from vtg import limits
from vtg.index import Index
from vtg.index import cache as cache_module
from vtg.index.cache import CacheEntry
from vtg.video import reader

ARRAYS = {"values": np.zeros(10_000, np.uint8)}


def write_old_entries(cache, keys):
    for age, key in enumerate(keys):
        cache.write_arrays(key, ARRAYS)
        os.utime(cache.directory / f"{key}.npz", (age, age))


def list_keys(cache):
    return "".join(sorted(path.stem for path in cache.directory.iterdir()))


def test_the_same_content_is_neither_decoded_nor_encoded_again(short_video, config, cache, tmp_path, monkeypatch):
    expected = build_index(short_video, config, cache)
    monkeypatch.setattr(reader, "run_job", None)
    copy = shutil.copy(short_video, tmp_path / "another name.mov")
    assert_same_index(build_index(copy, replace(config, encode=None), cache), expected)


def test_a_cached_video_over_the_duration_limit_is_refused(short_video, config, cache, monkeypatch):
    build_index(short_video, config, cache)
    monkeypatch.setattr(limits, "MAX_DURATION_SECONDS", 10)
    with pytest.raises(vtg.InputError, match="VTG_MAX_DURATION"):
        build_index(short_video, config, cache)


def test_a_file_is_hashed_again_only_when_it_changes(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "hash_file", hash_file := Mock(wraps=cache_module.hash_file))
    (path := tmp_path / "a.mp4").write_bytes(b"first")
    CacheEntry(cache, path, "speech").save(ARRAYS)
    assert CacheEntry(replace(cache), path, "speech").load() and not CacheEntry(cache, path, "ocr").load()
    assert hash_file.call_count == 1
    path.write_bytes(b"other")
    assert not CacheEntry(cache, path, "speech").load()


def test_nothing_is_saved_for_a_file_that_changed_while_it_was_read(cache, tmp_path):
    (path := tmp_path / "growing.mp4").write_bytes(b"start")
    entry = CacheEntry(cache, path, "visual")
    path.write_bytes(b"start and end")
    entry.save(ARRAYS)
    assert entry.load() is None


def test_the_least_recently_used_entry_is_evicted(cache):
    write_old_entries(cache := replace(cache, max_bytes=25_000), "ab")
    cache.read_arrays("a")
    cache.write_arrays("c", ARRAYS)
    assert list_keys(cache) == "ac"


def test_entries_used_since_a_given_time_are_not_evicted(cache):
    write_old_entries(cache := replace(cache, max_bytes=25_000), "ab")
    unbounded = replace(cache, max_bytes=math.inf)
    unbounded.write_arrays("c", ARRAYS)
    unbounded.write_arrays("d", ARRAYS)
    assert unbounded.read_arrays("a")
    cache.prune(keep_since=100)
    assert list_keys(cache) == "acd"


def test_a_corrupt_byte_is_a_miss_and_never_another_index(cache):
    index = Index(np.array([1.0]), np.array([0, 2.0]), np.float32([[0.6, 0.8]]), "a/b")
    cache.write_arrays("a", index.to_arrays())
    data = (path := cache.directory / "a.npz").read_bytes()
    for offset in range(0, len(data), 3):
        path.write_bytes(data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :])
        if arrays := cache.read_arrays("a"):
            assert_same_index(Index.from_arrays(arrays), index)
