"""Background jobs, and the queue that shares a fixed number of slots fairly among clients."""

import errno
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Literal

from vtg.errors import InputError

POLL_SECONDS = 0.02
LEASE_SECONDS = 3

JobState = Literal["running", "done", "failed", "cancelled", "expired"]

current_job: ContextVar["Job"] = ContextVar("current_job")
log = logging.getLogger(__name__)


class CancelledError(InputError):
    """A job was cancelled, or its lease expired."""


class BusyError(InputError):
    """A queue is full."""


class Job[T](threading.Event):
    """Runs `run(job)` in a thread and publishes the latest value that it yields.

    A job lives while it has a subscriber or an unexpired lease. As an `Event`, which is what the video writers take
    as `cancel`, it is set once it has stopped running.

    Args:
        run: Yields partial values, and the complete value last.
        client: The address that a `JobQueue` charges. None bypasses every queue.
        is_long: Whether a `JobQueue` counts the job as long. It may change while the job runs.
    """

    def __init__(
        self, run: Callable[["Job"], Iterable[T]], *, client: str | None, is_long: Callable[[], bool] = lambda: False
    ) -> None:
        super().__init__()
        self.client, self.is_long = client, is_long
        self.state: JobState = "running"
        self.value: T | None = None
        self.version = 0  # the number of values published
        self.progress = 0.0
        self.queue_position = 0  # from 1, while waiting for a slot
        self.error: InputError | None = None  # safe to show to a visitor
        self._expires_at = time.monotonic() + LEASE_SECONDS
        self._subscribers: set[object] = set()
        # ZeroGPU reads from the copied context whose quota to charge.
        threading.Thread(target=copy_context().run, args=[self._run, run], daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    def is_set(self) -> bool:
        if not self._subscribers and time.monotonic() > self._expires_at:
            self.stop("expired")
        return not self.is_running

    def stop(self, state: JobState = "cancelled") -> None:
        """Enter `state` if still running. The thread exits at its next cancellation check."""
        if self.is_running:
            self.state = state
            self.set()

    def raise_if_stopped(self) -> None:
        if self.is_set():
            raise CancelledError("The job was cancelled.")

    def renew_lease(self, seconds: float) -> None:
        self._expires_at = max(self._expires_at, time.monotonic() + seconds)

    @contextmanager
    def subscribe(self) -> Iterator[None]:
        """Keep the job from expiring within the block."""
        self._subscribers.add(token := object())
        try:
            yield
        finally:
            self._subscribers.discard(token)

    def get_result(self) -> T:
        """Return the complete value of a job that has stopped, or raise its error."""
        if self.state != "done" or self.value is None:
            raise type(self.error)(*self.error.args) if self.error else CancelledError("The job was cancelled.")
        return self.value

    def follow_values(self) -> Iterator[T]:
        """Yield the latest value whenever it changes, from within another job. Raises what `get_result` raises."""
        seen_version = 0
        with self.subscribe():
            while True:
                was_running = self.is_running
                if self.value is not None and self.version != seen_version:
                    seen_version = self.version
                    yield self.value
                if not was_running:
                    self.get_result()
                    return
                current_job.get().raise_if_stopped()
                self.wait(POLL_SECONDS)

    def _run(self, run: Callable[["Job"], Iterable[T]]) -> None:
        current_job.set(self)
        try:
            for value in run(self):
                self.raise_if_stopped()
                self.value = value
                self.version += 1
            self.stop("done")
        except CancelledError:
            self.stop()
        except Exception as error:
            if self.is_running:
                self.error = sanitize_error(error)
                self.stop("failed")


class JobQueue:
    """Runs `slot_count` jobs at a time. Neither one client's jobs nor the long jobs ever take the last slot.

    Gradio's own queue cannot tell clients apart, and would also delay the calls that need no slot.
    """

    def __init__(self, slot_count: int, max_waiting: int) -> None:
        self.slot_count, self.max_waiting = slot_count, max_waiting
        self.running: list[Job[Any]] = []
        self.waiting: list[Job[Any]] = []
        self._changed = threading.Condition()

    @contextmanager
    def acquire_slot(self, job: Job) -> Iterator[None]:
        """Block until `job` has a slot. Raises `BusyError` if it is dropped from a full queue."""
        try:
            if job.client is not None:
                with self._changed:
                    self._wait_for_slot(job)
            yield
        finally:
            with self._changed:
                self.waiting = [other for other in self.waiting if other is not job]
                self.running = [other for other in self.running if other is not job]
                self._changed.notify_all()

    def _wait_for_slot(self, job: Job) -> None:
        self.waiting.append(job)
        if len(self.waiting) > self.max_waiting and self._select_next() is not job:
            # The client with the most waiting jobs loses its newest.
            counts = Counter(other.client for other in self.waiting)
            self.waiting.remove(max(reversed(self.waiting), key=lambda other: counts[other.client]))
        while self._select_next() is not job:
            job.raise_if_stopped()
            if job not in self.waiting:
                raise BusyError(f"The server is busy: its queue of {self.max_waiting} is full. Try again soon.")
            job.queue_position = self.waiting.index(job) + 1
            self._changed.wait(0.1)
        self.waiting.remove(job)
        self.running.append(job)
        job.queue_position = 0

    def _select_next(self) -> Job | None:
        if len(self.running) >= self.slot_count:
            return None
        quota = max(self.slot_count - 1, 1)
        counts = Counter(job.client for job in self.running)
        long_clients = [job.client for job in self.running if job.is_long()]
        eligible = (
            job
            for job in self.waiting
            if counts[job.client] < quota
            and not (job.is_long() and (len(long_clients) >= quota or job.client in long_clients))
        )
        return min(eligible, key=lambda job: counts[job.client], default=None)


def sanitize_error(error: Exception) -> InputError:
    """Return a one-line error with no traceback and no server path. Errors of the server's own are logged."""
    if getattr(error.__cause__ or error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        log.error("The disk is full. Free some space, or lower VTG_MAX_STORE.")
        return InputError("The server's disk is full. Try again later, or with a smaller video.")
    if isinstance(error, InputError):
        return type(error)(str(error))
    log.error("A request failed", exc_info=error)
    return InputError("Something went wrong on the server. Try again, or with another video.")
