"""Sharing out one step's work on the Dask cluster that it runs on."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle
import distributed


def cluster_map() -> Callable[..., list]:
    """Called on a Dask worker's thread, which gives up its slot so that it can wait for work of its own."""
    distributed.secede()
    client = distributed.get_client()

    def parallel_map(function: Callable, jobs: Iterable) -> list:
        shared = client.scatter(cloudpickle.dumps(function), hash=False)  # its arrays travel once to each worker
        return client.gather([client.submit(_branch, shared, job, pure=False) for job in jobs])

    return parallel_map


def _branch(function: bytes, job: Any) -> Any:
    return pickle.loads(function)(job)
