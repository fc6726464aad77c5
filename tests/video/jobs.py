"""Jobs for the worker process that simulate failures of native code."""

import ctypes
import os
import time

from vtg.video.worker_process import HEARTBEAT_SECONDS, MAX_READ_AHEAD, send_heartbeat


def report_pid(path):
    yield os.getpid()


def report_niceness(path):
    yield os.nice(0)


def hang(path):
    yield os.getpid()
    ctypes.CDLL(None).pause()


def crash(path):
    yield os.getpid()
    os.abort()


def work_slowly(path):
    time.sleep(1.1 * HEARTBEAT_SECONDS)
    send_heartbeat()
    os.write(1, b"what a library might print")
    yield "finished"


def count_messages(path):
    """The file's size is the number of messages made. Each is larger than a pipe."""
    with path.open("wb", buffering=0) as file:
        for _ in range(10 * MAX_READ_AHEAD):
            file.write(b".")
            yield bytes(100_000)


def spin(path):
    while True:
        send_heartbeat()
    yield
