"""Python's warning filters, while scikit-learn fits models on several threads."""

import threading
import warnings
from contextlib import ExitStack


class _SteadyWarnings:
    """Inside this, a multilayer perceptron does not warn that it stopped early. Afterwards the filters are as before.

    The filters are the whole process's. If each thread had its own `warnings.catch_warnings`, the first to leave would
    take the filter from the others, and the last would leave it behind. So the threads share one, which the first to
    enter opens and the last to leave closes.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._saved_filters = ExitStack()

    def __enter__(self) -> None:
        from sklearn.exceptions import ConvergenceWarning  # scikit-learn is slow to import

        with self._lock:
            if not self._inside:
                self._saved_filters.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._saved_filters.close()


steady_warnings = _SteadyWarnings()
