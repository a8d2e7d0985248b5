"""How each rate varied between the baseline's periods, fitted for many rates at once.

The model is a binomial regression with a random effect. In period t,

    logit(rate_t) = level + seasonality(t) + drift(t) + e_t,    e_t ~ Normal(0, overdispersion²)
    hits_t ~ Binomial(records_t, rate_t)

The seasonality is a Fourier series over the year, with a normal prior on its coefficients. The binomial likelihood
is approximated by a normal one in the log odds, which makes each fit a Bayesian linear regression. The drift is 0
unless it is plain, and new periods are expected at the level without it.

A few periods cannot pin down the overdispersion or the seasonal amplitude. So each is given a grid of values, and the
fits are averaged by their posterior probabilities. The rates share their prior on the overdispersion, which is
estimated from them all (empirical Bayes): where most rates are overdispersed, each is likelier to be.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from rulemill.monitoring import drift
from rulemill.monitoring.control_limits import OVERDISPERSIONS, Usual
from rulemill.monitoring.periods import FEWEST_PERIODS

# The prior falls exponentially, with a floor so that the data can still establish a large overdispersion.
_PRIOR_DENSITY = np.exp(-OVERDISPERSIONS / 0.09) + 0.001
OVERDISPERSION_PRIOR = _PRIOR_DENSITY / _PRIOR_DENSITY.sum()
EM_ROUNDS = 3  # in which the shared prior is estimated
PRIOR_WEIGHT = 10  # in each round, the prior so far counts for this many rates
MOST_AUTOCORRELATION = 0.9
LEAST_DILUTION = 0.5  # of an autocorrelation, since undoing more would mostly magnify its error

SEASONS = 24  # the parts of the year that have an expected rate of their own
HARMONICS = (1, 2, 3)  # in cycles per year
HARMONIC_DECAY = 1.5  # the prior shrinks a harmonic by its order to this power, so that the curve is smooth
AMPLITUDE_PRIOR = {0: 0.4, 0.1: 0.2, 0.25: 0.2, 0.6: 0.15, 1.2: 0.05}  # by the coefficients' standard deviation
LEVEL_PRIOR_SD = 10  # so wide that the level is all but free


@dataclass(frozen=True)
class RateModel:
    """The axes are the rate, the overdispersion, and the season, of which there is one unless a year was seen."""

    records: np.ndarray  # in the whole baseline
    weights: np.ndarray  # the posterior probability of each of OVERDISPERSIONS
    means: np.ndarray  # log odds; from here to `inflation`, as in `Usual`
    skews: np.ndarray
    variances: np.ndarray
    period_records: np.ndarray
    inflation: np.ndarray
    drifts: np.ndarray  # each rate at the start and the end of the baseline, which are equal unless it drifted

    @classmethod
    def fit(
        cls,
        hits: np.ndarray,
        totals: np.ndarray,
        phases: np.ndarray | None = None,
        prior: np.ndarray | None = None,
        prior_seasonality: np.ndarray | None = None,
    ) -> Self:
        """From counts with a row for each rate and a column for each period.

        `phases` say how far into its year each period lies, from 0 to 1; without them there is no seasonality.
        Other rates may lend a `prior` over OVERDISPERSIONS, and the `prior_seasonality` that each rate starts from.
        """
        records = totals.sum(axis=1)
        level = ((hits.sum(axis=1) + 0.5) / (records + 1))[:, None]
        information = totals * level * (1 - level)  # Fisher's, about each period's log odds
        record_variance = 1 / (level * (1 - level))  # of the log odds, from a single record
        deviations = _log_odds_deviations(hits, totals, level, pseudo_records=record_variance)
        offsets = logit(level)
        if phases is not None and prior_seasonality is not None:
            by_period = prior_seasonality[:, (phases * SEASONS).astype(int)]
            average = _weighted_mean(by_period, information)
            deviations = deviations - (by_period - average)
            offsets = offsets + prior_seasonality - average

        regression = _SeasonalRegression(phases, periods=totals.shape[1])
        posterior = regression.fit_grid(deviations, information)
        curves = _drift_curves(deviations, information, posterior.log_evidence)
        drifted = curves.any(axis=1)
        deviations = deviations - curves
        if drifted.any():
            for whole, part in zip(
                posterior, regression.fit_grid(deviations[drifted], information[drifted]), strict=True
            ):
                whole[drifted] = part
        weights = _pooled_weights(posterior.log_evidence, OVERDISPERSION_PRIOR if prior is None else prior)

        seasons = np.zeros(totals.shape[1], int) if phases is None else (phases * SEASONS).astype(int)
        fitted = (weights[:, :, None] * posterior.mean).sum(axis=1)[:, seasons]
        inflation = _inflation(deviations - fitted, information, variance=weights @ OVERDISPERSIONS**2)
        periods = np.maximum(np.count_nonzero(totals, axis=1), 1)
        sampling_variance = record_variance / np.maximum(records, 1)[:, None]
        uncertainty = (posterior.variance - sampling_variance[:, None]).clip(0)
        uncertainty += np.outer((inflation - 1) / periods, OVERDISPERSIONS**2)[:, :, None]

        typical = offsets[:, None] + posterior.mean
        skews = _skews(typical, totals @ np.eye(typical.shape[2])[seasons], level)
        return cls(
            records=records,
            weights=weights,
            means=typical + skews[:, :, None],
            skews=skews,
            variances=uncertainty,
            period_records=np.maximum(records, 1) / periods,
            inflation=inflation,
            drifts=_ends(curves, totals, level),
        )

    @property
    def seasons(self) -> int:
        return self.means.shape[2]

    @property
    def seasonality(self) -> np.ndarray:
        """Each rate's log odds by season, about their mean."""
        means = (self.weights[:, :, None] * self.means).sum(axis=1)
        return means - means.mean(axis=1, keepdims=True)

    def predict(self, phases: np.ndarray) -> Usual:
        """For a batch whose records lie at these points of the year. With none, it may be of any season."""
        if len(phases):
            mix = np.bincount((phases * self.seasons).astype(int), minlength=self.seasons)
            between_seasons: np.ndarray | int = 0
        else:
            mix = np.ones(self.seasons, int)
            between_seasons = self.means.var(axis=2)
        return Usual(
            records=self.records.astype(float),
            weights=self.weights,
            means=self.means @ mix / mix.sum(),
            skews=self.skews,
            variances=self.variances @ mix / mix.sum() + between_seasons,
            period_records=self.period_records,
            inflation=self.inflation,
        )


class _Posterior(NamedTuple):
    """For each rate: the log marginal likelihood, and the mean and variance of the fitted curve in each season."""

    log_evidence: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class _SeasonalRegression:
    """Weighted regression of each rate's periods on an intercept and, if their phases are known, on Fourier terms."""

    def __init__(self, phases: np.ndarray | None, periods: int) -> None:
        if phases is None:
            self.design = np.ones((periods, 1))
            self.season_design = np.ones((1, 1))
            self.amplitude_prior: dict[float, float] = {0: 1}
        else:
            self.design = _fourier_terms(phases)
            self.season_design = _fourier_terms((np.arange(SEASONS) + 0.5) / SEASONS)
            self.amplitude_prior = AMPLITUDE_PRIOR
        self.terms = self.design.shape[1]
        self.outer_products = (self.design[:, :, None] * self.design[:, None]).reshape(len(self.design), -1)

    def fit_grid(self, deviations: np.ndarray, information: np.ndarray) -> _Posterior:
        """With a second axis for OVERDISPERSIONS."""
        fits = [self.fit(deviations, information, overdispersion) for overdispersion in OVERDISPERSIONS]
        return _Posterior(*(np.stack(parts, axis=1) for parts in zip(*fits, strict=True)))

    def fit(self, deviations: np.ndarray, information: np.ndarray, overdispersion: float) -> _Posterior:
        """Averaged over the amplitudes. A period's variance is 1 / information + overdispersion²."""
        precision = information / (1 + overdispersion**2 * information)
        gram = (precision @ self.outer_products).reshape(-1, self.terms, self.terms)  # X'WX
        moments = (precision * deviations) @ self.design  # X'Wy
        fits = [self._fit_amplitude(gram, moments, amplitude) for amplitude in self.amplitude_prior]
        averaged = _model_average(fits)
        null_log_likelihood = -(np.log1p(overdispersion**2 * information) + precision * deviations**2).sum(axis=1) / 2
        return averaged._replace(log_evidence=null_log_likelihood + averaged.log_evidence)

    def _fit_amplitude(self, gram: np.ndarray, moments: np.ndarray, amplitude: float) -> _Posterior:
        """The evidence is relative to that of no terms at all, and includes the amplitude's prior probability.

        With the prior's standard deviations in the diagonal matrix S, the coefficients have the covariance
        S (S X'WX S + I)⁻¹ S. That form also holds for an amplitude of 0.
        """
        prior_sd = np.full(self.terms, float(amplitude))
        prior_sd[0] = LEVEL_PRIOR_SD
        scaling = np.outer(prior_sd, prior_sd)
        system = gram * scaling + np.eye(self.terms)
        covariance = np.linalg.inv(system) * scaling
        coefficients = (covariance @ moments[:, :, None])[:, :, 0]
        log_bayes_factor = ((moments * coefficients).sum(axis=1) - np.linalg.slogdet(system)[1]) / 2
        return _Posterior(
            log_evidence=np.log(self.amplitude_prior[amplitude]) + log_bayes_factor,
            mean=coefficients @ self.season_design.T,
            variance=((self.season_design @ covariance) * self.season_design).sum(axis=2),
        )


def _model_average(fits: list[_Posterior]) -> _Posterior:
    """The mixture of some fits by their evidence. Its variance is that within them plus that between them."""
    log_evidence = np.array([fit.log_evidence for fit in fits])
    means = np.array([fit.mean for fit in fits])
    variances = np.array([fit.variance for fit in fits])
    weights = softmax(log_evidence, axis=0)[:, :, None]
    mean = (weights * means).sum(axis=0)
    variance = (weights * (variances + (means - mean) ** 2)).sum(axis=0)
    return _Posterior(np.logaddexp.reduce(log_evidence, axis=0), mean, variance)


def _drift_curves(deviations: np.ndarray, information: np.ndarray, log_evidence: np.ndarray) -> np.ndarray:
    """Each rate's drift by period; 0 unless it explains them far better than the fits with this `log_evidence`."""
    steady = _SeasonalRegression(None, periods=deviations.shape[1])
    with_drift = []
    curves = np.zeros(deviations.shape)
    for overdispersion in OVERDISPERSIONS:
        fitted = drift.fit(deviations, precision=information / (1 + overdispersion**2 * information))
        with_drift.append(steady.fit(deviations, information, overdispersion).log_evidence + fitted.log_bayes_factor)
        likeliest_yet = with_drift[-1] == np.max(with_drift, axis=0)
        curves[likeliest_yet] = fitted.curves[likeliest_yet]
    log_bayes_factor = np.logaddexp.reduce(with_drift, axis=0) - np.logaddexp.reduce(log_evidence, axis=1)
    return curves * (log_bayes_factor > drift.LEAST_LOG_BAYES_FACTOR)[:, None]


def _ends(curves: np.ndarray, totals: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The first and last rate of each curve, once it is moved to add up to the level."""
    overall = _weighted_mean(expit(logit(level) + curves), totals + 1e-9)
    return expit(2 * logit(level) - logit(overall) + curves[:, [0, -1]])


def _inflation(residuals: np.ndarray, information: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(1 + r) / (1 - r), for the autocorrelation r of the random effect. Sampling error dilutes it in the residuals."""
    precision = information / (1 + variance[:, None] * information)
    standardised = np.sqrt(precision) * (residuals - _weighted_mean(residuals, precision))
    dilution = np.maximum(variance * precision.mean(axis=1), LEAST_DILUTION)
    correlation = np.minimum(drift.autocorrelation(standardised) / dilution, MOST_AUTOCORRELATION)
    most = max(residuals.shape[1] / FEWEST_PERIODS, 1)  # the baseline counts for at least that many independent ones
    return np.minimum((1 + correlation) / (1 - correlation), most)


def _skews(typical: np.ndarray, records_by_season: np.ndarray, level: np.ndarray) -> np.ndarray:
    """How far the log odds of the whole baseline are above what its typical periods would add up to."""
    shares = (records_by_season + 1e-9) / (records_by_season + 1e-9).sum(axis=1, keepdims=True)
    return logit(level) - logit((expit(typical) * shares[:, None]).sum(axis=2))


def _log_odds_deviations(
    hits: np.ndarray, totals: np.ndarray, level: np.ndarray, pseudo_records: np.ndarray
) -> np.ndarray:
    """Each period's log odds less those of the level.

    Pseudo-records at the level keep them finite, and the shrinkage that they cause is then undone. That gives the
    empirical log odds where counts are large, and their linear approximation where counts are small.
    """
    shrunk = logit((hits + pseudo_records * level) / (totals + pseudo_records)) - logit(level)
    return shrunk * (1 + pseudo_records / np.maximum(totals, 1))


def _pooled_weights(log_evidence: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each rate's posterior over OVERDISPERSIONS, under a shared prior that is estimated by EM."""
    for _ in range(EM_ROUNDS):
        weights = softmax(log_evidence + np.log(prior), axis=1)
        prior = (weights.sum(axis=0) + PRIOR_WEIGHT * prior) / (len(weights) + PRIOR_WEIGHT)
    return weights


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each row, as a column; 0 for a row without weight."""
    return (weights * values).sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


def _fourier_terms(phases: np.ndarray) -> np.ndarray:
    """The design matrix: an intercept, then a cosine and a sine for each harmonic."""
    columns = [np.ones(len(phases))]
    for order in HARMONICS:
        angles = 2 * np.pi * order * phases
        columns.append(np.cos(angles) / order**HARMONIC_DECAY)
        columns.append(np.sin(angles) / order**HARMONIC_DECAY)
    return np.column_stack(columns)
