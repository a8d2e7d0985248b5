"""Settings of the whole process, which hold while any thread is inside their `with` statement."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import threadpool_limits
lazy from sklearn.exceptions import ConvergenceWarning


class _Shared:
    """One context for all threads: the first to enter opens it, and the last to leave closes it.

    If each had its own, the first to leave would take the setting from the others, and the last would leave it behind.
    """

    def __init__(self, context: Callable[[], AbstractContextManager]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._inside = 0
        self._opened = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._opened.enter_context(self._context())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._opened.close()


@contextmanager
def _early_stops_unwarned() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
        yield


# Matrix products round differently on different numbers of threads, so inside this they use one.
steady_blas = _Shared(lambda: threadpool_limits(limits=1, user_api="blas"))
# Inside this, a multilayer perceptron does not warn that it stopped early. Afterwards the filters are as before.
steady_warnings = _Shared(_early_stops_unwarned)
