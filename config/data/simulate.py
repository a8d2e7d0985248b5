"""Write the simulated example data. None of it is measured, and none comes from the papers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

HERE = Path(__file__).parent


def quality(lots: int = 3000) -> pd.DataFrame:
    """Capacitor-like lots with the product-quality paper's four measurements and three grades.

    Planted: low voltage with high loss is mostly bad, and so is very high leakage; mid-range voltage with
    low leakage and low loss is mostly best. The line and the capacity have no bearing on the grade.
    """
    random = np.random.default_rng(1)

    def clusters(centres: list[float], shares: list[float], spreads: list[float]) -> np.ndarray:
        chosen = random.choice(len(centres), lots, p=shares)
        return np.abs(random.normal(np.take(centres, chosen), np.take(spreads, chosen))).round(1)

    voltage = clusters([0.6, 60, 160, 300], [0.2, 0.45, 0.25, 0.1], [0.3, 10, 15, 20])
    leakage = clusters([250, 2800, 7500], [0.65, 0.28, 0.07], [110, 450, 700])
    loss = clusters([4, 30, 65, 95], [0.5, 0.22, 0.18, 0.1], [2, 4, 4, 1.5])
    capacity = clusters([25, 110, 240], [0.5, 0.3, 0.2], [8, 14, 20])
    bad = np.select([(voltage < 20) & (loss > 50), leakage > 5000], [0.8, 0.6], 0.02)
    best = np.where((voltage > 20) & (voltage < 230) & (leakage < 1000) & (loss < 15), 0.85, 0.05)
    grade = np.where(random.random(lots) < bad, "bad", np.where(random.random(lots) < best, "best", "ok"))
    table = pd.DataFrame(
        {
            "lot": [f"L{number:04}" for number in range(1, lots + 1)],
            "line": random.choice(["A", "B", "C"], lots),
            "voltage": voltage,
            "leakage": leakage,
            "loss": loss,
            "capacity": capacity,
            "quality": grade,
        }
    ).astype(object)
    # The kinds of fault that the paper cleans away.
    for column, value, count in (
        ("voltage", -1, 12),
        ("voltage", 9999, 5),
        ("leakage", "", 15),
        ("loss", "error", 3),
        ("capacity", "２５.５", 6),
        ("line", " a", 9),
    ):
        table.loc[random.choice(lots, count, replace=False), column] = value
    return pd.concat([table, table.sample(8, random_state=1)])


def weather(days: int = 1200) -> pd.DataFrame:
    """Daily air quality, pressure and humidity, with the weather paper's negative result planted.

    For the first 70% of the days the weather follows the measurements. After that it is unrelated to them.
    """
    random = np.random.default_rng(2)

    def series(carry: float) -> np.ndarray:
        return lfilter([np.sqrt(1 - carry**2)], [1, -carry], random.normal(size=days))

    damp, high, dirty = series(0.5), series(0.7), series(0.6)
    early = np.arange(days) < 0.7 * days
    gloom = np.where(early, 0.7 * damp - 0.4 * high + 0.6 * series(0.3), series(0.3))
    return pd.DataFrame(
        {
            "date": pd.date_range("2021-01-01", periods=days),
            "aqi": np.exp(4.5 + 0.55 * dirty).round().astype(int),
            "pressure": (1021 + 6 * high).round().astype(int),
            "humidity": (55 + 19 * damp).clip(5, 100).round().astype(int),
            "weather": np.array(["sunny", "cloudy", "overcast", "rain"])[np.digitize(gloom, [-0.3, 0.5, 1.1])],
        }
    )


def defects(coils: int = 6000) -> pd.DataFrame:
    """Steel strip with the defect paper's codes, a row per coil and defect.

    Planted, and never recorded: over-pickling (GS) brings stop marks and rust; under-pickling (QS) rust, rolled-in
    scale and inclusions; bad emulsion (R) the other five. Each defect also turns up by itself.
    """
    random = np.random.default_rng(3)
    effects = [
        {"TC": 0.7, "XS": 0.5},
        {"XS": 0.5, "YH": 0.5, "JZ": 0.7},
        {"YB": 0.6, "NJ": 0.6, "TH": 0.5, "SC": 0.5, "YW": 0.4},
    ]
    chances = pd.DataFrame(effects).fillna(0)
    causes = random.random((coils, len(effects))) < [0.08, 0.1, 0.12]
    spared = 0.97 * np.prod(1 - causes[:, :, None] * chances.to_numpy(), axis=1)
    found = pd.DataFrame(random.random(spared.shape) > spared, columns=chances.columns)
    codes = found.apply(lambda row: [*row.index[row]], axis=1).explode()
    return pd.DataFrame({"coil": codes.index.map("C{:04}".format), "defect": codes})


def inspections(sites: int = 1500) -> pd.DataFrame:
    """Safety inspections, a row per site and finding, with the points deducted for it.

    Planted: lax sites lose more in every category. Fire safety follows the other categories, and steeply where
    electrical faults meet stored chemicals. Management follows the site's laxity alone.
    """
    random = np.random.default_rng(4)
    laxity = random.gamma(4, 0.25, sites)
    points = {name: random.poisson(rate * laxity) for name, rate in (("E", 1.2), ("C", 0.9), ("M", 1.0), ("H", 0.5))}
    points["F"] = random.poisson(1.8 + 0.5 * points["M"] + 6 * ((points["E"] > 0) & (points["C"] > 0)))
    points["S"] = random.poisson(1 + 3 * laxity)
    rows = [
        (f"S{site:04}", f"{name}{kind + 1}", count)
        for site in range(sites)
        for name, totals in points.items()
        for kind, count in enumerate(random.multinomial(totals[site], [0.6, 0.4]))
        if count
    ]
    return pd.DataFrame(rows, columns=["site", "finding", "points"])


def mine_risk(samples: int = 24) -> pd.DataFrame:
    """Assessments of a coal mine on 15 made-up indicators, which tend to be poor together."""
    random = np.random.default_rng(5)
    safest_to_worst = {
        "training_hours": (80, 10), "violations": (0, 20), "years_served": (15, 2), "overtime_hours": (0, 40),
        "breakdowns": (0, 12), "overdue_services": (0, 10), "guards_working": (100, 70),
        "gas": (0.1, 1), "dust": (1, 10), "water_inflow": (20, 300), "roof_sag": (5, 80),
        "inspections": (30, 4), "open_hazards": (0, 25), "drills": (12, 0), "safety_spend": (6, 1),
    }  # fmt: skip
    state = random.uniform(0.1, 0.9, samples)
    columns = {
        name: (best + (worst - best) * (state + random.normal(0, 0.15, samples)).clip(0, 1)).round(
            2 if name == "gas" else 0
        )
        for name, (best, worst) in safest_to_worst.items()
    }
    return pd.DataFrame({"sample": [f"M{number:02}" for number in range(1, samples + 1)]} | columns).convert_dtypes()


def visits(restaurants: int = 400, rounds: int = 6) -> pd.DataFrame:
    """Inspections. Grills fail more often, and so do a careless few, and any restaurant that had mice last time."""
    random = np.random.default_rng(6)
    kind = random.choice(["bakery", "bar", "cafe", "grill"], restaurants)
    carelessness = random.normal(0, 0.7, restaurants)
    mice = np.zeros(restaurants, int)
    parts = []
    for number in range(rounds):
        log_odds = -2 + carelessness + (kind == "grill") + 2 * (mice > 0)
        fails = random.logistic(size=restaurants) < log_odds
        mice = random.poisson(0.2, restaurants)
        days = 120 * number + random.integers(120, size=restaurants)
        columns = {
            "restaurant": [f"R{restaurant:03}" for restaurant in range(1, restaurants + 1)],
            "kind": kind,
            "date": np.datetime64("2023-01-01") + days.astype("timedelta64[D]"),
            "mice": mice,
            "result": np.where(fails, "fail", "pass"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values(["date", "restaurant"])


if __name__ == "__main__":
    for simulate in (quality, weather, defects, inspections, mine_risk, visits):
        simulate().to_csv(HERE / f"{simulate.__name__}-simulated.csv", index=False, lineterminator="\n")
