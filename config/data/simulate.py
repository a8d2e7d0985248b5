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


if __name__ == "__main__":
    weather().to_csv(HERE / "weather-simulated.csv", index=False, lineterminator="\n")
    defects().to_csv(HERE / "defects-simulated.csv", index=False, lineterminator="\n")
    quality().to_csv(HERE / "quality-simulated.csv", index=False, lineterminator="\n")
