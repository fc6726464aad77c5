"""Runs a job in a worker process, so that a hang or a crash in FFmpeg fails only that job.

Workers are plain subprocesses that exchange pickles over pipes. `multiprocessing` would import the caller's
script again, or fork a process that has threads. A worker that has finished its job is reused.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO

import av

from vtg import limits
from vtg.errors import VideoError

MAX_IDLE_WORKERS = 2
MAX_READ_AHEAD = 128  # messages that a worker may send ahead of its consumer: one GPU batch
HEARTBEAT_SECONDS = 0.25
BACKGROUND_NICENESS = 12
WORKER_SCRIPT = "import sys; sys.path[:] = sys.argv[1:]; from vtg.video.worker_process import serve_jobs; serve_jobs()"

Job = Callable[..., Iterable[Any]]

_idle_workers: defaultdict[int, list[subprocess.Popen]] = defaultdict(
    list
)  # by parent, since a fork must not share them
_to_parent: BinaryIO | None = None
_send_lock = threading.Lock()
_last_sent = 0.0
_job: tuple[Path, float] | None = None  # in a worker: the file, and the deadline in CPU time


def run_job(
    job: Job,
    path: Path,
    *args: Any,
    cancel: threading.Event | None = None,
    background: bool = False,
    read_ahead: int = MAX_READ_AHEAD,
) -> Generator[Any, None, None]:
    """Yield what `job(path, *args)` yields in a worker. Closing the generator early, or `cancel`, kills the worker.

    A `background` job runs at low priority, in a new worker, because a priority cannot be raised again.
    """
    request = pickle.dumps(pickle.dumps((job, path.absolute(), args, limits.get_limits())))
    niceness = BACKGROUND_NICENESS if background else 0
    worker = _start_worker(niceness) if niceness else _acquire_worker()
    messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    capacity = threading.Semaphore(read_ahead)
    threading.Thread(target=_receive_messages, args=(worker, messages, capacity), daemon=True).start()
    kind = "heartbeat"
    try:
        assert worker.stdin
        with suppress(OSError):  # the receiver reports a dead worker
            worker.stdin.write(request)
            worker.stdin.flush()
        while kind in ("heartbeat", "value"):
            kind, value = _wait_for_message(messages, path, cancel)
            capacity.release()
            if kind == "value":
                yield value
        if kind == "error":
            raise value
        if kind == "dead":
            raise VideoError(f"{path.name} crashed the decoder. It may be damaged: convert it to H.264 MP4.")
    finally:
        if kind in ("done", "error") and not niceness:
            _release_worker(worker)
        else:
            _kill_worker(worker)
            if not sys.is_finalizing():
                start_idle_worker()


def start_idle_worker() -> None:
    """Start a worker now, so that the first video does not wait for one."""
    _release_worker(_acquire_worker())


def send_heartbeat() -> None:
    """Report progress from a job, so that it is not killed as stalled. Raises once its CPU time limit is exceeded."""
    if _job and time.monotonic() - _last_sent > HEARTBEAT_SECONDS:
        _send_progress("heartbeat")


def make_timeout_error(path: Path) -> VideoError:
    return VideoError(
        f"{path.name} needs more than the limit of {limits.MAX_DECODE_SECONDS:,} s of processor time to decode. "
        "Trim it, scale it down, or raise VTG_MAX_DECODE."
    )


def serve_jobs() -> None:
    """Run the jobs that arrive on standard input. This is a worker's main function."""
    global _to_parent, _job
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # output from libraries must not corrupt the message stream
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=[requests], daemon=True).start()
    while True:
        try:
            job, path, args, settings = pickle.loads(requests.get())
            vars(limits).update(settings)
            _job = path, time.process_time() + limits.MAX_DECODE_SECONDS
            for value in job(path, *args):
                _send_progress("value", value)
            _send_message("done")
        except av.FFmpegError as error:
            _send_message(
                "error", VideoError(f"{path.name} could not be read ({error.strerror}). Convert it to H.264 MP4.")
            )
        except Exception as error:
            if not isinstance(error, VideoError):
                error.add_note(traceback.format_exc())
            _send_message("error", error)


def _read_requests(requests: SimpleQueue[bytes]) -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # the parent is gone


def _send_progress(kind: str, value: Any = None) -> None:
    """Check the deadline, then send. The deadline is in CPU time, so load or a slow consumer cannot exceed it."""
    if _job and time.process_time() > _job[1]:
        raise make_timeout_error(_job[0])
    _send_message(kind, value)


def _send_message(kind: str, value: Any = None) -> None:
    global _last_sent
    assert _to_parent
    try:
        with _send_lock:  # decoder threads send heartbeats too
            _to_parent.write(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))
            _to_parent.flush()
    except BrokenPipeError:
        os._exit(0)
    _last_sent = time.monotonic()


def _receive_messages(
    worker: subprocess.Popen, messages: SimpleQueue[tuple[str, Any]], capacity: threading.Semaphore
) -> None:
    assert worker.stdout
    try:
        kind = "heartbeat"
        while kind in ("heartbeat", "value"):
            while not capacity.acquire(timeout=HEARTBEAT_SECONDS) and worker.returncode is None:
                pass
            kind, value = pickle.load(worker.stdout)
            messages.put((kind, value))
    except Exception:  # a truncated message, or a closed pipe
        messages.put(("dead", None))


def _wait_for_message(
    messages: SimpleQueue[tuple[str, Any]], path: Path, cancel: threading.Event | None
) -> tuple[str, Any]:
    for _ in range(round(limits.MAX_STALL_SECONDS / HEARTBEAT_SECONDS)):  # so that a suspend is no stall
        if cancel and cancel.is_set():
            raise VideoError(f"Work on {path.name} was cancelled.")
        with suppress(Empty):
            return messages.get(timeout=HEARTBEAT_SECONDS)
    raise VideoError(
        f"{path.name} stalled the decoder for {limits.MAX_STALL_SECONDS} s. "
        "Convert it to H.264 MP4, or raise VTG_MAX_STALL."
    )


def _acquire_worker() -> subprocess.Popen:
    with suppress(IndexError):
        while (worker := _idle_workers[os.getpid()].pop()).poll() is not None:
            _kill_worker(worker)
        return worker
    return _start_worker()


def _start_worker(niceness: int = 0) -> subprocess.Popen:
    worker = subprocess.Popen(
        [sys.executable, "-c", WORKER_SCRIPT, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is the parent's to handle
    )
    if niceness and sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, worker.pid, os.nice(0) + niceness)
    return worker


def _release_worker(worker: subprocess.Popen) -> None:
    if len(idle := _idle_workers[os.getpid()]) < MAX_IDLE_WORKERS:
        idle.append(worker)
    else:
        _kill_worker(worker)


def _kill_worker(worker: subprocess.Popen) -> None:
    worker.kill()
    worker.wait()
    if not sys.is_finalizing():  # by then a frozen receiver may hold the pipe's lock for ever
        with suppress(OSError), worker:
            pass


@atexit.register
def _kill_idle_workers() -> None:
    for worker in _idle_workers.pop(os.getpid(), []):
        _kill_worker(worker)
