"""Data parallelism over frames or texts, which avoids synchronizing the cores after every matrix product."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from threadpoolctl import ThreadpoolController


def map_parallel[Item, Output](function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Return `function(item)` for each of `items`, dividing torch's threads among the concurrent calls."""
    worker_count = min(len(items), torch.get_num_threads())
    threads_per_worker = torch.get_num_threads() // worker_count

    def call_with_limit(item: Item) -> Output:
        torch.get_num_threads()  # torch initializes a thread's OpenMP limit on first use, which would override ours
        with _get_openmp_controller().limit(limits=threads_per_worker):
            return function(item)

    with ThreadPoolExecutor(worker_count) as executor:
        return list(executor.map(call_with_limit, items))


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
