"""Jobs are shared and expire, and no client can take a whole queue."""

import pytest

from tests.server.helpers import wait_until
from vtg.errors import InputError, VideoError
from vtg.server import jobs
from vtg.server.jobs import BusyError, CancelledError, Job, JobQueue


@pytest.fixture
def queue():
    yield (queue := JobQueue(slot_count=3, max_waiting=3))
    for job in queue.running + queue.waiting:
        job.stop()


def enqueue_job(queue, client, is_long=False):
    """Return a job that keeps its slot until it is stopped."""

    def run(job):
        with job.subscribe(), queue.acquire_slot(job):
            yield "started"
            job.wait()

    job = Job(run, client=client, is_long=lambda: is_long)
    wait_until(lambda: job.error or job in queue.running + queue.waiting)
    return job


def run_until_stopped(job):
    yield "partial"
    wait_until(job.is_set)
    yield "late"


def test_long_jobs_leave_a_slot_to_short_ones(queue):
    started = [enqueue_job(queue, client, is_long=True) for client in "aabc"] + [enqueue_job(queue, "d")]
    assert [job in queue.running for job in started] == [True, False, True, False, True]
    started[2].stop()
    wait_until(lambda: started[3] in queue.running)


def test_one_client_gets_neither_every_slot_nor_the_whole_queue(queue):
    greedy = [enqueue_job(queue, "greedy") for _ in range(6)]
    assert (len(queue.running), type(greedy[5].error)) == (2, BusyError)
    first, second = enqueue_job(queue, "a"), enqueue_job(queue, "b")
    wait_until(lambda: greedy[4].error)
    assert first in queue.running and second in queue.waiting
    greedy[0].stop()
    wait_until(lambda: second in queue.running)
    greedy[2].stop()
    wait_until(lambda: len(queue.waiting) == 1)


def test_a_followed_job_outlives_its_lease_and_expires_with_its_last_follower(monkeypatch):
    source = Job(run_until_stopped, client=None)
    source.renew_lease(60)
    follower = Job(lambda job: source.follow_values(), client=None)
    with follower.subscribe():
        wait_until(lambda: follower.value)
        monkeypatch.setattr(source, "_expires_at", 0)
        assert not source.is_set()
        follower.stop()
    wait_until(lambda: source.state == "expired")
    assert source.value == "partial"


def test_a_follower_of_a_cancelled_job_gets_its_last_value_and_is_cancelled():
    source = Job(run_until_stopped, client=None)
    with source.subscribe():
        wait_until(lambda: source.value)
    source.stop()
    follower = Job(lambda job: source.follow_values(), client=None)
    assert follower.wait(60) and (follower.state, follower.value) == ("cancelled", "partial")
    with pytest.raises(CancelledError):
        follower.get_result()


@pytest.mark.parametrize(
    ("error", "message"),
    [(VideoError("a.mp4 is empty."), "a.mp4 is empty."), (OSError("/srv/secret"), "Something went wrong")],
)
def test_a_failure_reaches_followers_without_server_details(monkeypatch, error, message):
    def fail(job):
        raise error

    monkeypatch.setattr(jobs, "LEASE_SECONDS", 60)
    source = Job(fail, client=None)
    follower = Job(lambda job: source.follow_values(), client=None)
    assert follower.wait(60)
    with pytest.raises(InputError, match=f"^{message}"):
        follower.get_result()
