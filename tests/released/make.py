"""Write the archive that test_released.py opens. It is run once, with that release of rulemill installed:

python tests/released/make.py /srv/plant tests/released/0.1.0.tar.xz
"""

import shutil
import sqlite3
import sys
import tarfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

import rulemill

ANALYSES = """
columns: {lot: id, made: time}
target: {column: result, adverse: [NG], best: OK}
clustering: {grid: [4, 4], epochs: 10}
networks: {targets: [wear], inputs: [heat, load]}
risk: {hierarchy: [heat, load], judgements: [[heat, load, 3]]}
"""
CONFIGS = {
    "log": "source: log.csv\nmonitoring: {settle: 0}" + ANALYSES,
    "book": "source: book.xlsx\nmonitoring: {settle: 0}\ncolumns: {lot: id}\ntarget: result",
    "lab": "source: {url: 'sqlite:///lab.db', table: lots}\nmonitoring: {watermark: lot}\n"
    "columns: {lot: id}\ntarget: result",
}


def lots(rows: int) -> pd.DataFrame:
    """The first rows of one simulated log, in which hot or humid lots fail."""
    random, size = np.random.default_rng(0), 1000
    table = pd.DataFrame(
        {
            "lot": np.arange(size),
            "made": pd.date_range("2024-01-01", periods=size, freq="h").strftime("%Y-%m-%dT%H:%M+08:00"),
            "heat": random.normal(70, 5, size).round(1),
            "load": random.normal(30, 3, size).round(1),
            "humidity": random.integers(30, 91, size) / 100,
            "crew": random.choice(["red", "blue"], size),
        }
    )
    table["wear"] = (table["heat"] * table["load"] / 100 + random.normal(0, 0.5, size)).round(2)
    risk = np.where((table["heat"] > 75) | (table["humidity"] > 0.8), 0.8, 0.05)
    return table.assign(result=np.where(random.random(size) < risk, "NG", "OK"))[:rows]


def write_sources(rows: int) -> None:
    """In the current folder, as a text file, a workbook with percentages and an error, and a database."""
    table = lots(rows)
    table.to_csv("log.csv", index=False)
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 5).number_format = "0%"
    book.active["G7"] = "#DIV/0!"
    book.save("book.xlsx")
    with closing(sqlite3.connect("lab.db")) as database:
        table.to_sql("lots", database, if_exists="replace", index=False)


def main(folder: Path, archive: Path) -> None:
    folder.mkdir(parents=True)
    with chdir(folder):
        write_sources(600)
        for name, text in CONFIGS.items():
            Path(f"{name}.yaml").write_text(text)
            rulemill.run(f"{name}.yaml", track=False)
        write_sources(800)
        for name in CONFIGS:
            rulemill.monitor(f"{name}.yaml", track=False)
            result = rulemill.results(f"{name}.yaml")
            counts = {table: len(result.table(table)) for table in result.tables()}
            pd.Series(counts).to_json(f"{name}-tables.json")
            scored = rulemill.score(f"{name}.yaml", "book.xlsx" if name == "book" else "log.csv", track=False)
            scored.loc[:, "source_row":].to_parquet(f"{name}-scored.parquet")
            shutil.rmtree(f".rulemill/{name}/steps")
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(folder, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
