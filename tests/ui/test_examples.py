"""`--examples DIR`."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.ui.visitor import LION, TOWER, Visitor
from vtg.errors import DataError, VideoError
from vtg.ui import build_app
from vtg.ui.examples import find_examples


def test_a_hosts_videos_are_offered_with_their_queries(grounder, slides, visit, tmp_path):
    shutil.copy(slides((TOWER, 4), (LION, 4)), tmp_path / "Zoo.MP4")
    shutil.copy(slides((TOWER, 4)), tmp_path / "paris.mp4")
    (tmp_path / "Zoo.txt").write_bytes(f"\ufeff{LION.query}\r\n\r\n un león \r\n".encode())
    app = build_app(grounder, find_examples(tmp_path))
    visitor = Visitor(visit(app.launch(prevent_thread_lock=True, quiet=True)[1]))
    expect(visitor.find(".example b")).to_have_text([f"“{LION.query}”", "paris"])
    visitor.find(".example").first.click()
    visitor.wait_for_answer(LION.query)
    expect(visitor.find(".chip")).to_have_text([LION.query, "un león"])
    visitor.page.close()
    app.close(verbose=False)
    assert (tmp_path / "Zoo.MP4").exists()


def test_a_directory_without_videos_is_refused(tmp_path):
    with pytest.raises(DataError, match="not a directory with videos"):
        find_examples(tmp_path / "missing")


def test_a_video_is_offered_whatever_its_extension(slides, tmp_path):
    shutil.copy(slides((TOWER, 4)), tmp_path / "paris.3gp")
    (tmp_path / "README.md").write_text("Holiday")
    assert [example.title for example in find_examples(tmp_path)] == ["paris"]


def test_a_file_that_is_no_video_is_named_at_the_start(tmp_path):
    (tmp_path / "broken.mp4").write_text("Holiday")
    with pytest.raises(VideoError, match=r"broken\.mp4"):
        find_examples(tmp_path)
