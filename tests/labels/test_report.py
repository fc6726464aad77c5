"""The files that `vtg eval --report` and `vtg figure` write. tests/ui opens the report in a browser."""

import av
import pytest
from typer.testing import CliRunner

from tests.training.planted import write_lines
from tests.videos import encode
from vtg.cli import app
from vtg.common.outputs import check_outputs
from vtg.errors import InputError

LOCATION = "+48.8577+002.2950/"


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "l.jsonl", [{"vid": "a", "query": query, "window": [0, 1]} for query in ("dog", "cat")])
    write_lines(tmp_path / "p.jsonl", [{"qid": qid, "pred_relevant_windows": [[0, 2]]} for qid in (0, 1)])


def run_command(*arguments):
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0


def test_a_report_holds_no_link_metadata_or_absolute_path(tmp_path):
    plain = encode(tmp_path / "plain.mp4", numbers=[0, 1], rate=1)
    with av.open(plain) as source, av.open(tmp_path / "a.mp4", "w") as output:
        output.metadata["title"] = LOCATION
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = stream
            output.mux(packet)
    assert LOCATION.encode() in (tmp_path / "a.mp4").read_bytes()
    run_command("eval", tmp_path / "l.jsonl", tmp_path / "p.jsonl", "--videos", tmp_path, "--report", tmp_path / "out")
    [copy] = tmp_path.glob("out/*/*.mp4")
    assert copy.stat().st_nlink == 1
    for path in tmp_path.glob("out/**/*.*"):
        assert LOCATION.encode() not in path.read_bytes() and tmp_path.name.encode() not in path.read_bytes()


def test_a_report_replaces_its_own_page_but_not_that_of_another_command(tmp_path):
    command = ["eval", "l.jsonl", "p.jsonl", "--report", "."]
    with check_outputs([tmp_path / "index.html"], [], command="ground", overwrite=False):
        (tmp_path / "index.html").write_text('<meta name="generator" content="vtg">')
    with pytest.raises(InputError, match="--overwrite"):
        run_command(*command)
    run_command(*command, "--overwrite")
    run_command(*command)


def test_figure_draws_each_qid(tmp_path):
    run_command("figure", "l.jsonl", "p.jsonl", "--qid=0", "--qid=1", "--out=f.svg")
    assert "dog" in (tmp_path / "f-0.svg").read_text() and "cat" in (tmp_path / "f-1.svg").read_text()
