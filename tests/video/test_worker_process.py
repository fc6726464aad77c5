import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import vtg
from tests.video import jobs
from tests.video.frames import find_wrong_frames, read
from vtg import limits
from vtg.video import open_video, plan, probe, sampling, worker_process

CLIP = Path("clip.mp4")


def wait_until(condition):
    """Return whether `condition` becomes true. The timeout is long enough for a busy machine."""
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("job", "message"), [(jobs.hang, "stalled the decoder for 1 s"), (jobs.crash, "crashed")])
def test_a_hang_or_a_crash_fails_only_that_request(video, monkeypatch, job, message):
    other_reader, failing = open_video(video("ok_h264.mp4")), worker_process.run_job(job, CLIP)
    pid = next(failing)
    with monkeypatch.context() as patch, pytest.raises(vtg.InputError, match=f"^clip.mp4 {message}"):
        patch.setattr(limits, "MAX_STALL_SECONDS", 1 if job is jobs.hang else 60)
        next(failing)
    assert not psutil.pid_exists(pid)
    assert len(list(other_reader)) == len(read(video("ok_h264.mp4"))[1]) == 6


def test_slow_work_is_not_a_stall_if_it_sends_heartbeats(monkeypatch):
    waits, original = [], worker_process._wait_for_message
    monkeypatch.setattr(
        worker_process, "_wait_for_message", lambda *arguments: waits.append(original(*arguments)) or waits[-1]
    )
    assert list(worker_process.run_job(jobs.work_slowly, CLIP)) == ["finished"]
    assert [kind for kind, _ in waits] == ["heartbeat", "value", "done"]


def test_work_that_never_ends_is_stopped_though_it_makes_progress(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECODE_SECONDS", 0.3)
    with pytest.raises(vtg.InputError, match=r"processor time.*VTG_MAX_DECODE"):
        list(worker_process.run_job(jobs.spin, CLIP))


def test_a_video_that_would_take_too_long_is_refused_before_its_first_frame(video, monkeypatch):
    monkeypatch.setattr(plan, "DECODE_COST_PER_FRAME", 10**6)
    with pytest.raises(vtg.InputError, match="VTG_MAX_DECODE"):
        next(sampling.read_samples(video("ok_one_key_frame.mp4"), 224, 2, True))


def test_a_worker_is_kept_for_the_next_job_even_after_a_refusal(video):
    [first] = worker_process.run_job(jobs.report_pid, CLIP)
    with pytest.raises(vtg.InputError):
        probe(video("bad_text.mp4"))
    assert list(worker_process.run_job(jobs.report_pid, CLIP)) == [first]


def test_a_background_job_has_low_priority_and_later_jobs_do_not():
    [low], [usual] = (
        worker_process.run_job(jobs.report_niceness, CLIP, background=True),
        worker_process.run_job(jobs.report_niceness, CLIP),
    )
    assert usual == psutil.Process().nice() and low == min(usual + worker_process.BACKGROUND_NICENESS, 19)


def test_a_worker_that_died_while_idle_is_replaced(video):
    [pid] = worker_process.run_job(jobs.report_pid, CLIP)
    psutil.Process(pid).kill()
    assert wait_until(lambda: has_exited(pid) and psutil.Process(pid).num_threads() == 1)
    assert probe(video("ok_h264.mp4")).duration == pytest.approx(12)


def test_a_worker_has_bounded_read_ahead(tmp_path):
    job = worker_process.run_job(jobs.count_messages, counter := tmp_path / "count")
    next(job)
    assert wait_until(lambda: counter.stat().st_size >= worker_process.MAX_READ_AHEAD)
    time.sleep(0.2)
    job.close()
    assert counter.stat().st_size < worker_process.MAX_READ_AHEAD + 8


def test_threads_share_the_workers_and_nothing_is_left_open(video):
    def read_video(number):
        with open_video(video("ok_h264.mp4")) as opened:
            return find_wrong_frames(opened if number % 3 else [next(iter(opened))])

    def count_resources():
        idle = len(worker_process._idle_workers[process.pid])
        return process.num_fds() - 2 * idle, len(process.children()) - idle, threading.active_count()

    process = psutil.Process()
    read_video(1)
    before = count_resources()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read_video, range(6))) == [[]] * 6
    assert wait_until(lambda: all(now <= then for now, then in zip(count_resources(), before, strict=True)))
    assert len(worker_process._idle_workers[process.pid]) <= worker_process.MAX_IDLE_WORKERS


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_starts_workers_of_its_own(video):
    info = probe(video("ok_h264.mp4"))
    with multiprocessing.get_context("fork").Pool(
        1
    ) as pool:  # a daemon, which multiprocessing forbids to have children
        assert pool.apply(probe, [video("ok_h264.mp4")]) == info
    assert probe(video("ok_h264.mp4")) == info


@pytest.mark.parametrize("exit_statement", ["", "os._exit(0)"])
def test_a_script_needs_no_main_guard_and_leaves_no_worker(video, tmp_path, exit_statement):
    (script := tmp_path / "script.py").write_text(f"""
import os, sys
from pathlib import Path
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.video import jobs
from vtg.video import worker_process, open_video
hanging = worker_process.run_job(jobs.hang, Path())
print(next(hanging), len(list(open_video(sys.argv[1]))), "torch" in sys.modules, flush=True)
{exit_statement}
""")
    done = subprocess.run([sys.executable, script, video("ok_h264.mp4")], capture_output=True, text=True, timeout=120)
    pid, *rest = done.stdout.split()
    assert (rest, done.stderr) == (["6", "False"], "")
    assert wait_until(lambda: has_exited(int(pid)))
