import datetime
import os
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

import rulemill


def test_sqlite_is_read_again_each_run(project):
    with closing(sqlite3.connect(project.folder / "lab.db")) as database:
        database.executescript(
            "CREATE TABLE lots (x, kind); INSERT INTO lots VALUES (1.5, 'a'), ('n/a', 'b'), (3, 'a')"
        )
        source = {"url": "sqlite:///lab.db", "query": "SELECT * FROM lots WHERE kind LIKE '%' AND ':x' <> ''"}
        assert project.run(source=source).table("clean")["x"].fillna(0).tolist() == [1.5, 0, 3]
        assert '"clean"' in (project.run(source=source).folder / "run.json").read_text()  # unchanged, so cached
        database.executescript("UPDATE lots SET x = 9 WHERE x = 3")
        assert project.run(source=source).table("clean")["x"][2] == 9


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sqlite:///absent.db", "no such file"),
        ("nonsense", "must look like"),
        ("nodb://host/name", "does not know"),
        ("postgresql://ann:hunter2@127.0.0.1/lab", "Put it in an environment variable"),
        ("postgresql://ann@127.0.0.1/lab?password=hunter2", "Put it in an environment variable"),
        ("postgresql://ann:${NOT_SET_ANYWHERE}@127.0.0.1/lab", "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_a_bad_url_is_explained_without_being_repeated(project, url, cause):
    with pytest.raises(rulemill.RulemillError, match=cause) as fault:
        project.clean(source={"url": url, "table": "lots"})
    assert "hunter2" not in str(fault.value)
    assert not (project.folder / "absent.db").exists()


@pytest.fixture
def postgres():
    if "RULEMILL_TEST_POSTGRES" not in os.environ:
        pytest.skip("RULEMILL_TEST_POSTGRES, the URL of a scratch PostgreSQL database, is not set")
    url = sa.make_url(os.environ["RULEMILL_TEST_POSTGRES"]).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(
            """DROP TABLE IF EXISTS "Lots"; CREATE TABLE "Lots" AS SELECT gen_random_uuid() AS lot, n / 4.0 AS x,
            mod(n, 2) = 0 AS late, timestamptz '2024-01-01 12:00+02' AS made, '{"a": 1}'::jsonb AS extra
            FROM generate_series(1, 40) n"""
        )
    return url


@pytest.mark.xdist_group("prefect")
def test_postgres_and_its_password_reaches_no_record(project, postgres):
    url = f"postgresql://{postgres.username}:${{LAB_PASSWORD}}@{postgres.host}:{postgres.port}/{postgres.database}"
    project.configure(source={"url": url, "table": "Lots"})
    home = str(project.folder / "prefect")
    good = project.command("run", "plant.yaml", LAB_PASSWORD=postgres.password, PREFECT_HOME=home)
    clean = rulemill.results(project.config).table("clean")
    assert (clean["x"][2], clean["late"][1], clean["made"][0]) == (0.75, "true", datetime.datetime(2024, 1, 1, 10))
    assert len(clean["lot"][0]) == 36

    bad = project.command("run", "plant.yaml", LAB_PASSWORD="wrong-" + postgres.password, PREFECT_HOME=home, status=2)
    assert "password authentication failed" in bad.stderr and "Trying again" not in bad.stderr
    stored = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert postgres.password.encode() not in stored + (good.stdout + good.stderr + bad.stderr).encode()
