"""Simulated tables of 22 columns and a target `y`: with planted causes, and of pure noise.

A cause is written in SQL, so the same text gives the true region and the true rate on any records.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

NORMAL = [f"normal{n}" for n in range(6)]
SKEWED = [f"skewed{n}" for n in range(4)]
CORRELATED = [f"correlated{n}" for n in range(3)]
TWINS = [("inlet0", "outlet0"), ("inlet1", "outlet1")]
PROBES = ["probe0", "probe1"]
MACHINES = [f"m{n:02}" for n in range(1, 13)]
CATEGORIES = {"machine": MACHINES, "shift": ["day", "late", "night"], "supplier": list("abcde")}

INSIDE = 0.6
OUTSIDE = 0.03
BLANK = 0.3  # of a probe's readings
REFERENCE_RECORDS = 20_000  # on which limits are placed

Noise = Callable[[], np.ndarray]  # each call gives a new standard normal column


def seeded(name: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), *numbers])


def evaluate(expression: str, records: pd.DataFrame) -> np.ndarray:
    return duckdb.from_df(records).select(f"{expression} AS value").fetchnumpy()["value"]


def covers(condition: str, records: pd.DataFrame) -> np.ndarray:
    return evaluate(f"coalesce({condition}, false)", records)


def category(values: list[str], normal: np.ndarray) -> np.ndarray:
    """Equally likely values."""
    edges = norm.ppf(np.arange(1, len(values)) / len(values))
    return np.array(values)[np.digitize(normal, edges)]


def columns(noise: Noise) -> pd.DataFrame:
    """The correlated columns have r = 0.7, and each inlet has r = 0.95 with its outlet."""
    table = {}
    for name, mean in zip(NORMAL, [2.5, 12, 40, 75, 230, 1500], strict=True):
        table[name] = mean * (1 + 0.18 * noise())
    for name, sigma in zip(SKEWED, [0.5, 0.8, 1.1, 1.5], strict=True):
        table[name] = 20 * np.exp(sigma * noise())
    factor = noise()
    for name in CORRELATED:
        table[name] = 10 * (0.7**0.5 * factor + 0.3**0.5 * noise())
    for (inlet, outlet), mean in zip(TWINS, [60, 180], strict=True):
        table[inlet] = mean + 9 * noise()
        table[outlet] = table[inlet] + 14 + 3 * noise()
    for name in PROBES:
        table[name] = np.where(noise() < norm.ppf(BLANK), np.nan, 7 + noise())
    for name, values in CATEGORIES.items():
        table[name] = category(values, noise())
    return pd.DataFrame(table).round(3)


def independent(random: np.random.Generator, records: int) -> Noise:
    return lambda: random.normal(size=records)


# Planted causes


@dataclass(frozen=True)
class Truth:
    regions: list[str]
    mean: str  # the probability that y is bad, or the centre of a numeric y
    numeric: bool = False

    def draw(self, random: np.random.Generator, records: int) -> pd.DataFrame:
        table = columns(independent(random, records))
        mean = evaluate(f"({self.mean})::DOUBLE", table)
        if not self.numeric:
            return table.assign(y=np.where(random.random(records) < mean, "bad", "ok"))
        y = random.normal(mean, 5)
        y[random.random(records) < 0.02] *= 10  # a slipped decimal point
        return table.assign(y=y.round(2))


def step(*regions: str, inside: float = INSIDE, outside: float = OUTSIDE, numeric: bool = False) -> Truth:
    anywhere = " OR ".join(f"({region})" for region in regions)
    return Truth(list(regions), f"if({anywhere}, {inside}, {outside})", numeric)


class Planter:
    """Chooses columns and limits at random."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.reference = columns(independent(random, REFERENCE_RECORDS))

    def pick(self, count: int, among: list[str] = NORMAL + SKEWED) -> list[str]:
        return self.random.choice(among, count, replace=False).tolist()

    def twins(self) -> tuple[str, str]:
        return TWINS[self.random.integers(len(TWINS))]

    def machines(self, count: int) -> str:
        return f"machine IN {tuple(sorted(self.pick(count, MACHINES)))}"

    def share(self, least: float = 0.08, most: float = 0.2) -> float:
        return self.random.uniform(least, most)

    def side(self) -> str:
        return self.pick(1, ["<", ">"])[0]

    def quantile(self, expression: str, level: float, within: str = "true") -> float:
        values = evaluate(expression, self.reference)[covers(within, self.reference)]
        return float(f"{np.quantile(values, level):.6g}")

    def limit(self, expression: str, share: float, side: str | None = None, within: str = "true") -> str:
        """A limit that keeps this share of the records `within`."""
        side = side or self.side()
        level = share if side == "<" else 1 - share
        return f"{expression} {side} {self.quantile(expression, level, within)}"

    def region(self, expressions: list[str], share: float, given: str | None = None) -> str:
        """Adds a limit on each expression, none of them idle, until this share of all records is left."""
        conditions = [given] if given else []
        to_keep = share / covers(given or "true", self.reference).mean()
        weights = self.random.uniform(1, 2, len(expressions))
        for expression, weight in zip(expressions, weights / weights.sum(), strict=True):
            within = " AND ".join(conditions) or "true"
            conditions.append(self.limit(expression, to_keep**weight, within=within))
        return " AND ".join(conditions)


def one_limit(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(1), plant.share()))


def two_limits(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(2), plant.share()))


def three_limits(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(3), plant.share()))


def window(plant: Planter) -> Truth:
    [column] = plant.pick(1)
    start = plant.share(0.15, 0.65)
    end = start + plant.share()
    return step(f"{column} BETWEEN {plant.quantile(column, start)} AND {plant.quantile(column, end)}")


def correlated_twin(plant: Planter) -> Truth:
    """One of two twins matters, and the other only looks as if it did."""
    return step(plant.region(plant.pick(1, list(plant.twins())) + plant.pick(1), plant.share()))


def no_main_effect(plant: Planter) -> Truth:
    """Opposite quadrants. Each must hold about a quarter of the records, or a column would tell alone."""
    first, second = (plant.limit(column, plant.share(0.48, 0.52)) for column in plant.pick(2))
    return step(f"{first} AND {second}", f"NOT {first} AND NOT {second}")


def three_causes(plant: Planter) -> Truth:
    names = plant.pick(5)
    return step(*(plant.region(part, plant.share(0.07, 0.1)) for part in (names[:1], names[1:3], names[3:])))


def machines(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(1), plant.share(most=0.16), given=plant.machines(3)))


def machines_and_shift(plant: Planter) -> Truth:
    given = f"{plant.machines(4)} AND shift <> 'day'"
    return step(plant.region(plant.pick(1), plant.share(most=0.15), given))


def difference(plant: Planter) -> Truth:
    inlet, outlet = plant.twins()
    return step(plant.region([f"{outlet} - {inlet}", *plant.pick(1)], plant.share()))


def product(plant: Planter) -> Truth:
    return step(plant.limit(" * ".join(plant.pick(2, NORMAL)), plant.share(), ">"))


def blank_probe(plant: Planter) -> Truth:
    [probe] = plant.pick(1, PROBES)
    return step(plant.region(plant.pick(1), plant.share(), given=f"{probe} IS NULL"))


def smooth_edges(plant: Planter) -> Truth:
    """The rate is logistic in the distance to the region's edge, and halfway between its extremes on that edge."""
    conditions = []
    depths = []
    for column in plant.pick(2, NORMAL):
        limit = plant.quantile(column, 1 - plant.share(0.3, 0.44))
        width = 0.1 * plant.reference[column].std()
        conditions.append(f"{column} > {limit}")
        depths.append(f"({column} - {limit}) / {width:.6g}")
    rate = f"{OUTSIDE} + ({INSIDE} - {OUTSIDE}) / (1 + exp(-least({', '.join(depths)})))"
    return Truth([" AND ".join(conditions)], rate)


def ratio(plant: Planter) -> Truth:
    return step(plant.region([" / ".join(plant.pick(2, SKEWED))], plant.share()))


def skewed_tail(plant: Planter) -> Truth:
    """A rare defect, far out in a long tail."""
    [column] = plant.pick(1, SKEWED)
    return step(plant.limit(column, plant.share(0.02, 0.04), ">"), outside=0.005)


def shared_column(plant: Planter) -> Truth:
    """Two causes that overlap, with different limits on the same side of one column."""
    shared, first, second = plant.pick(3)
    side = plant.side()
    narrow = plant.limit(shared, plant.share(0.2, 0.3), side)
    wide = plant.limit(shared, plant.share(0.45, 0.6), side)
    return step(
        *(plant.region([name], plant.share(most=0.12), given) for name, given in [(first, narrow), (second, wide)])
    )


def correlated_limits(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(2, CORRELATED), plant.share()))


def weak_effect(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(2), plant.share()), inside=0.25, outside=0.06)


def numeric_with_outliers(plant: Planter) -> Truth:
    return step(plant.region(plant.pick(2), plant.share()), inside=31, outside=40, numeric=True)


BASIC_KINDS = {
    "one limit": one_limit,
    "two limits": two_limits,
    "three limits": three_limits,
    "window": window,
    "correlated twin": correlated_twin,
    "no main effect": no_main_effect,
    "three causes": three_causes,
    "machines": machines,
    "machines and shift": machines_and_shift,
    "difference": difference,
    "product": product,
    "blank probe": blank_probe,
}
KINDS = BASIC_KINDS | {
    "smooth edges": smooth_edges,
    "ratio": ratio,
    "skewed tail": skewed_tail,
    "shared column": shared_column,
    "correlated limits": correlated_limits,
    "weak effect": weak_effect,
    "numeric with outliers": numeric_with_outliers,
}


def planted(kind: str, records: int, seed: int) -> tuple[pd.DataFrame, Truth]:
    """A kind and a seed have the same truth at every size."""
    truth = KINDS[kind](Planter(seeded(kind, seed)))
    return truth.draw(seeded(kind, seed, records), records), truth


# Noise: y depends on no measurement or category. Each generator gives a table and the config that goes with it.

Case = tuple[pd.DataFrame, dict]
DAYS = 1461
LOTS = np.repeat(np.arange(60), 25)
BY_DAY = {"columns": {"day": "time"}}


def series(random: np.random.Generator, records: int, correlation: float = 0.95) -> Noise:
    """A stationary AR(1) process."""

    def noise() -> np.ndarray:
        shocks = random.normal(size=records)
        shocks[1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], shocks)

    return noise


def clustered(random: np.random.Generator, lot: np.ndarray, between: float = 0.9) -> Noise:
    """The lot accounts for the share `between` of the variance."""

    def noise() -> np.ndarray:
        by_lot = random.normal(size=lot.max() + 1)
        return between**0.5 * by_lot[lot] + (1 - between) ** 0.5 * random.normal(size=len(lot))

    return noise


def outcome(noise: Noise, rate: float = 0.15) -> np.ndarray:
    return np.where(noise() < norm.ppf(rate), "bad", "ok")


def noise_table(noise: Noise) -> pd.DataFrame:
    return columns(noise).assign(y=outcome(noise))


def with_days(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(day=pd.date_range("2020-01-01", periods=len(table)))


def with_lots(table: pd.DataFrame, lot: np.ndarray) -> pd.DataFrame:
    return table.assign(lot=[f"L{number:03}" for number in lot])


def independent_records(random: np.random.Generator) -> Case:
    return noise_table(independent(random, 2000)), {}


def autocorrelated(random: np.random.Generator) -> Case:
    return with_days(noise_table(series(random, DAYS))), BY_DAY


def lots_in_order(random: np.random.Generator) -> Case:
    """No column names the lots."""
    return noise_table(clustered(random, LOTS)), {}


def lots_shuffled(random: np.random.Generator) -> Case:
    """A column names the lots, but the config does not name that column."""
    lot = random.permutation(LOTS)
    return with_lots(noise_table(clustered(random, lot)), lot), {}


def wide(random: np.random.Generator) -> Case:
    noise = independent(random, 100)
    blocks = [columns(noise).add_suffix(f"_{block}") for block in range(23)]
    return pd.concat(blocks, axis=1).iloc[:, :500].assign(y=outcome(noise, 0.3)), {}


def skewed_target(random: np.random.Generator) -> Case:
    noise = independent(random, 2000)
    return columns(noise).assign(y=np.exp(1.5 * noise()).round(3)), {}


def rare_defect(random: np.random.Generator) -> Case:
    """About 20 defects, and a category of 40 values in which to find them."""
    noise = independent(random, 2000)
    operator = category([f"op{n:02}" for n in range(40)], noise())
    return columns(noise).assign(operator=operator, y=outcome(noise, 0.01)), {}


def slow_drift(random: np.random.Generator) -> Case:
    """A numeric target and no time column. White noise, which is half of the variance, hides an AR(0.99) drift."""
    drift = series(random, DAYS, 0.99)

    def noise() -> np.ndarray:
        return 0.5**0.5 * (drift() + random.normal(size=DAYS))

    return columns(noise).assign(y=(40 + 5 * noise()).round(2)), {}


def uneven_lots(random: np.random.Generator) -> Case:
    """Shuffled lots of very different sizes, which account for only half of the variance."""
    sizes = random.lognormal(size=80)
    lot = random.choice(len(sizes), 2000, p=sizes / sizes.sum())
    return with_lots(noise_table(clustered(random, lot, between=0.5)), lot), {}


NOISES = {
    "independent": independent_records,
    "autocorrelated": autocorrelated,
    "lots in order": lots_in_order,
    "lots shuffled": lots_shuffled,
    "100 x 500": wide,
    "skewed target": skewed_target,
    "rare defect": rare_defect,
    "slow drift": slow_drift,
    "uneven lots": uneven_lots,
}


def pure_noise(kind: str, seed: int) -> Case:
    return NOISES[kind](seeded(kind, seed))
