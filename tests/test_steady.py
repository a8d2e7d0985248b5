"""Training a BP network shows no warning, and leaves the process's warning filters as they were."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from rulemill.algorithms.threads import Cancel
from rulemill.analyses.networks.bp import fit_bp


@pytest.mark.filterwarnings("error")
def test_networks_on_parallel_threads_neither_warn_nor_silence_the_users_own_models():
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = np.sin(2 * x[:, 0]) * x[:, 1]
    filters = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: fit_bp(x, y, 4, seed, Cancel()), range(6)))
    assert warnings.filters == filters
    with pytest.raises(ConvergenceWarning):
        MLPRegressor(solver="lbfgs", max_iter=1).fit(x, y)
