"""Doing a piece of work under its policy. `tracked.py` does the same as Prefect tasks."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from rulemill.config.pipeline import Policy
from rulemill.errors import TransientError
lazy from rulemill.algorithms.threads import parallel_map

log = logging.getLogger("rulemill")


class Work:
    """`needs` names the work that it follows from. It is no dataclass, since Prefect and Dask take those apart."""

    def __init__(
        self,
        name: str,
        label: str,
        call: Callable[[], Any],
        policy: Policy,
        needs: Sequence[str] = (),
        retryable: Callable[[BaseException], bool] = lambda error: isinstance(error, TransientError),
    ) -> None:
        self.name, self.label, self.call = name, label, call
        self.policy, self.needs, self.retryable = policy, needs, retryable

    def may_recover(self, error: Any) -> bool:
        if recoverable := self.retryable(error):
            log.warning("  %-10s %s Trying again in %g s.", self.label, error, self.policy.retry_delay)
        return recoverable


Runner = Callable[[Sequence[Work]], list[Any]]  # it may do them in parallel


def untracked(works: Sequence[Work]) -> list[Any]:
    if len(works) == 1:
        return [_attempt(works[0])]
    return parallel_map(_attempt, works)


def _attempt(work: Work) -> Any:
    for _ in range(work.policy.retries):
        try:
            return work.call()
        except Exception as error:
            if not work.may_recover(error):
                raise
        time.sleep(work.policy.retry_delay)
    return work.call()
