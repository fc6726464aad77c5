"""Search over a directory of real files, with the real model."""

import json
import shutil
import sys

import pytest

import vtg
from vtg.cli import main
from vtg.index.cache import IndexCache
from vtg.index.indexer import Indexer
from vtg.search import VideoCollection, adjust_score, list_videos, search_steps, search_videos
from vtg.video import probe, write_clip
from vtg.video.example import example_video

ABSENT_QUERY = "a chef slices onions in a kitchen"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Two readable videos, one of them in a subdirectory, and one unreadable. The lion is in the last 2 of 4 s."""
    directory = tmp_path_factory.mktemp("videos")
    (directory / "zoo").mkdir()
    write_clip(example_video(), 12, 16, directory / "zoo" / "lion.mp4")
    write_clip(example_video(), 23, 25, directory / "tower.mp4")
    (directory / "broken.mov").write_text("not a video")
    (directory / "notes.txt").write_text("not a video either")
    return directory


def test_list_videos_skips_hidden_and_other_files(tmp_path):
    for name in ("b.MP4", "a/c.mkv", "a/._c.mkv", ".trash/d.mp4", "a/c.srt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_videos(tmp_path) == [tmp_path / "a/c.mkv", tmp_path / "b.MP4"]


def test_score_falls_with_collection_size_and_similarity_margin():
    cases = [(1, 0), (99, 0), (99, -0.05)]
    scores = [adjust_score(0.9, video_count=count, similarity_margin=margin) for count, margin in cases]
    assert scores[0] == pytest.approx(0.9) and scores[0] > scores[1] > scores[2]


def test_finds_the_moment_and_names_unreadable_files(grounder, directory):
    *provisional, result = search_steps(grounder, directory, "a lion")
    [match] = result.matches
    assert (match.video, match.start, match.end) == (
        directory / "zoo" / "lion.mp4",
        pytest.approx(2, abs=0.6),
        pytest.approx(4, abs=0.3),
    )
    assert match.start <= match.peak <= match.end and match.thumbnail.startswith(b"\xff\xd8")
    assert list(result.failures) == [directory / "broken.mov"]
    assert result.final and provisional[-1].found and not any(step.final for step in provisional)


def test_absent_query_has_only_guesses(grounder, directory):
    result = search_videos(grounder, directory, ABSENT_QUERY, refine=False)
    assert result.moments and not result.found


def test_unchanged_videos_are_not_read_again_even_beyond_the_cache_limit(grounder, directory, tmp_path, monkeypatch):
    options = {"cache": IndexCache(tmp_path, max_bytes=1), "refine": False}
    collection = VideoCollection(grounder, directory, **options)
    expected = search_videos(grounder, collection, "a lion")
    monkeypatch.setattr(Indexer, "add_frame", lambda *_: pytest.fail("A video was read again."))
    assert search_videos(grounder, collection, "a lion") == expected
    assert search_videos(grounder, directory, "a lion", **options) == expected


def test_collection_follows_changes_to_the_directory(grounder, directory, tmp_path):
    shutil.copy(directory / "tower.mp4", tmp_path / "a.mp4")
    collection = VideoCollection(grounder, tmp_path, refine=False)
    assert not search_videos(grounder, collection, "a lion").found
    shutil.copy(directory / "zoo" / "lion.mp4", tmp_path / "a.mp4")
    assert search_videos(grounder, collection, "a lion").found


def test_empty_or_missing_directory_is_refused(grounder, tmp_path):
    for path, message in ((tmp_path, "no videos"), (tmp_path / "missing", "does not exist")):
        with pytest.raises(vtg.InputError, match=message):
            search_videos(grounder, path, "a lion")


def test_command_prints_json_and_writes_a_reel_and_a_timeline(grounder, directory, tmp_path, monkeypatch, capsys):
    reel, timeline = tmp_path / "reel.mp4", tmp_path / "cut.edl"
    arguments = [directory, "a lion", ABSENT_QUERY, "--json", "--no-refine", "--reel", reel, "--timeline", timeline]
    monkeypatch.setattr(vtg, "load", lambda *_: grounder)
    monkeypatch.setattr(sys, "argv", ["vtg", "search", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit_info:
        main()
    stdout, stderr = capsys.readouterr()
    present, absent = map(json.loads, stdout.splitlines())
    [moment] = present["moments"]
    assert (exit_info.value.code, present["found"], absent["found"]) == (0, True, False)
    assert moment["video"] == str(directory / "zoo" / "lion.mp4") and "broken.mov" in stderr
    assert probe(reel).duration == pytest.approx(moment["end"] - moment["start"], abs=0.2)
    assert "lion.mp4" in timeline.read_text()
