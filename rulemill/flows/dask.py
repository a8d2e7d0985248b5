"""Running tasks on a Dask cluster whose workers share the workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.logging.handlers import APILogHandler

from rulemill.errors import RulemillError
from rulemill.store.keys import code_digest


@contextmanager
def task_runner(address: str) -> Iterator[Any]:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise RulemillError("Dask needs the extra `dask`: pip install '.[dask]' in a clone.") from None
    try:
        runner = DaskTaskRunner(address=address, client_kwargs={"timeout": 10, "set_as_default": False}).__enter__()
        codes = runner.client.run(code_digest)
    except (OSError, ValueError) as error:
        raise RulemillError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        if {*codes.values()} - {code_digest()}:
            raise RulemillError(
                "A Dask worker has other versions of rulemill or its libraries, so results could differ."
            )
        yield runner
        runner.client.run(_send_logs)
    finally:
        runner.__exit__(None, None, None)


async def _send_logs() -> None:
    """While the server is there, which a temporary one soon will not be."""
    await APILogHandler.aflush()
