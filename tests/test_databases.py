import datetime
import math
import os
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pytest
import sqlalchemy as sa

import rulemill
from benchmarks.monitoring import batch
from rulemill.config.loader import load
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, TransientError
from rulemill.monitoring import row_hashes, watermarks
from rulemill.sources import databases, read_only

SHARED = pytest.mark.xdist_group("databases")  # these tests share a server's tables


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
def test_postgres_and_its_password_reaches_no_record(project, postgres, migrated_home):
    url = f"postgresql://{postgres.username}:${{LAB_PASSWORD}}@{postgres.host}:{postgres.port}/{postgres.database}"
    project.configure(source={"url": url, "table": "Lots"})
    home = migrated_home(project.folder / "prefect")
    good = project.command("run", "plant.yaml", LAB_PASSWORD=postgres.password, PREFECT_HOME=home)
    clean = rulemill.results(project.config).table("clean")
    assert (clean["x"][2], clean["late"][1], clean["made"][0]) == (0.75, "true", datetime.datetime(2024, 1, 1, 10))
    assert len(clean["lot"][0]) == 36

    bad = project.command("run", "plant.yaml", LAB_PASSWORD="wrong-" + postgres.password, PREFECT_HOME=home, status=2)
    assert "password authentication failed" in bad.stderr and "Trying again" not in bad.stderr
    stored = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert postgres.password.encode() not in stored + (good.stdout + good.stderr + bad.stderr).encode()


class Database:
    """A database with the table `kept`, and the settings that read from it."""

    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        if kind == "sqlite":
            self.written_url = f"sqlite:///{folder}/lab #1.db"
            self.url = sa.make_url(self.written_url)
        else:
            variable = f"RULEMILL_TEST_{kind.upper()}"
            if variable not in os.environ:
                pytest.skip(f"{variable}, the URL of a scratch database, is not set")
            self.written_url = f"${{{variable}}}"
            self.url = sa.make_url(os.environ[variable].replace("postgresql:", "postgresql+psycopg:"))
        self.execute(
            "DROP TABLE IF EXISTS kept",
            "DROP TABLE IF EXISTS made",
            "CREATE TABLE kept (n INTEGER, note VARCHAR(20))",
            "INSERT INTO kept VALUES (1, 'a:b%'), (2, 'x; DROP'), (3, 'into')",
        )

    def execute(self, *statements):
        with sa.create_engine(self.url, poolclass=sa.NullPool).begin() as connection:
            for statement in statements:
                result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def read(self, query=None, since=None, **settings):
        origin = Origin(**{"url": self.written_url, "query": query} | settings)
        return databases.read_url(origin, self.folder, since).table.drop_columns("source_row")


@pytest.fixture(params=[pytest.param(kind, marks=SHARED) for kind in ("sqlite", "postgres", "mysql")])
def database(request, tmp_path):
    return Database(request.param, tmp_path)


def on(*kinds):
    return lambda test: SHARED(pytest.mark.parametrize("database", kinds, indirect=True)(test))


WRITES = [
    "DROP TABLE kept",
    "DELETE FROM kept RETURNING n",
    "CREATE TABLE made AS SELECT 1 AS n",
    "WITH one AS (SELECT 1) DELETE FROM kept",
    "WITH gone AS (DELETE FROM kept RETURNING n) SELECT * FROM gone",
    "SELECT * INTO made FROM kept",
]


def test_no_query_changes_a_database(database):
    copy = database.folder / "copy"
    for query in [
        *WRITES,
        "SELECT 1; DROP TABLE kept",
        "COMMIT; DROP TABLE kept; COMMIT",
        "SET TRANSACTION READ WRITE; DELETE FROM kept",
        f"VACUUM INTO '{copy}'",
        f"ATTACH '{copy}' AS other",
        f"COPY kept TO '{copy}'",
        f"SELECT * FROM kept INTO OUTFILE '{copy}'",
        "-- nothing",
    ]:
        with pytest.raises(rulemill.RulemillError, match=r"(?i)must be one SELECT|read.?only|syntax|data-modifying"):
            database.read(query)
    assert database.execute("SELECT count(*) FROM kept") == [(3,)]
    assert not copy.exists()


def test_the_database_itself_refuses_writes(database):
    files = [f"VACUUM INTO '{database.folder}/copy'", f"ATTACH '{database.folder}/copy' AS other"]
    for statement in [*WRITES[:3], *(files if database.kind == "sqlite" else [])]:
        with read_only.engine(database.url).connect() as connection:
            read_only.forbid_writes(connection)
            with pytest.raises(sa.exc.DBAPIError, match=r"(?i)read.?only|too many attached"):
                connection.exec_driver_sql(statement)
    assert not (database.folder / "copy").exists()


@on("postgres", "mysql")
def test_a_function_cannot_write(database):
    """No rollback would undo these: a sequence's step, and a change to a table without transactions."""
    if database.kind == "postgres":
        database.execute("CREATE SEQUENCE IF NOT EXISTS counter")
        query = "SELECT nextval('counter')"
    else:
        database.execute(
            "ALTER TABLE kept ENGINE = MyISAM",
            "DROP FUNCTION IF EXISTS wipe",
            "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM kept; RETURN 1; END",
        )
        query = "SELECT wipe()"
    with pytest.raises(DataError, match=r"(?i)read.only"):
        database.read(query)
    assert database.execute("SELECT count(*) FROM kept") == [(3,)]


def test_valid_queries_work_also_from_a_watermark(database):
    since = {"column": "n", "value": 2, "kind": "int"}
    for query in [
        "SELECT n FROM kept ORDER BY n DESC;",
        "-- don't; DROP\n/* INTO */ select n from kept order by n desc; -- done",
        "WITH lots AS (SELECT * FROM kept) SELECT n FROM lots ORDER BY n DESC -- last",
        "SELECT n FROM kept WHERE note LIKE 'a:b%' OR note IN ('x; DROP', 'into', ':x', '%s') ORDER BY n DESC",
    ]:
        assert database.read(query)["n"].to_pylist() == [3, 2, 1]
        assert sorted(database.read(query, since)["n"].to_pylist()) == [2, 3]
    assert database.read("SELECT n FROM kept WHERE n > 9").shape == (0, 1)


@pytest.mark.parametrize(
    ("backend", "query"),
    [
        ("mssql", "SELECT 1 AS n DROP TABLE lots"),
        ("mssql", "SELECT 1 COMMIT EXEC('DROP TABLE lots')"),
        ("mssql", "WITH old AS (SELECT * FROM lots) DELETE FROM old"),
        ("mssql", "SELECT * INTO #copy FROM lots"),
        ("mssql", "SELECT NEXT VALUE FOR counter"),
        ("oracle", "SELECT counter.nextval FROM dual"),
        ("oracle", "BEGIN DELETE FROM lots; END;"),
        ("ibm_db_sa", "SELECT * FROM OLD TABLE (DELETE FROM lots)"),
        ("mysql", "SELECT 1 /*!50000 INTO OUTFILE 'x' */"),
        ("mysql", "/*! CREATE TABLE made */ SELECT 1"),
        ("mysql", "SELECT 1.0INTO OUTFILE 'x'"),
    ],
)
def test_writes_are_refused_in_other_dialects(backend, query):
    with pytest.raises(ConfigError, match="must be one SELECT"):
        read_only.one_select(query, backend, ())


@pytest.mark.parametrize(
    ("backend", "query"),
    [
        ("mssql", ";WITH a AS (SELECT TOP 5 [drop], [a;b], N'into' AS x FROM lots WITH (NOLOCK)) SELECT * FROM a"),
        ("oracle", "SELECT q'[it's; delete]', backup, \"UPDATE\" FROM lots, lines WHERE lots.n = lines.n(+)"),
        ("snowflake", "SELECT INSERT(note, 1, 2, 'x'), extra:a::int FROM lots"),
        ("postgresql", "(SELECT $$;$$, E'\\';', update FROM lots) UNION (TABLE old)"),
        ("mysql", "SELECT /*!40001 SQL_NO_CACHE */ `into`, 'it\\'s;' FROM lots # don't"),
    ],
)
def test_selects_pass_in_other_dialects(backend, query):
    assert read_only.one_select(query + "\n;", backend, ()) == query + "\n"


def test_a_percent_sign_in_a_table_name(database):
    name = "`yield %`" if database.kind == "mysql" else '"yield %"'
    database.execute(f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} AS SELECT n FROM kept")
    assert len(database.read(table="yield %")) == 3
    assert len(database.read(table="yield %", since={"column": "n", "value": 2, "kind": "int"})) == 2


ODD_VALUES = {
    "sqlite": [
        ("", ["1", "2", "x'ff'"], ["1", "2", "0xff"]),
        ("", ["1", "2", "2.5"], [1, 2, 2.5]),
    ],
    "postgres": [
        ("numeric", ["1.5", "2", "'Infinity'"], [1.5, 2, math.inf]),
        ("numeric", ["'-Infinity'", "1", "2.25"], [-math.inf, 1, 2.25]),
        ("numeric", ["1e30", "1", "1e-30"], [1e30, 1, 1e-30]),
        ("numeric", ["1", "2", "1e80 + 1"], ["1", "2", str(10**80 + 1)]),
        ("jsonb", ["""'{"a": 1}'""", "'{}'", """'{"a": "x"}'"""], ['{"a": 1}', "{}", '{"a": "x"}']),
        ("jsonb", ["""'["a"]'""", """'"bc"'""", "'true'"], ['["a"]', "bc", "true"]),
        ("jsonb", ["'{}'", "'{}'", "'{}'"], [{}, {}, {}]),
        ("text[]", ["'{}'", "NULL", "'{a,b}'"], [[], None, ["a", "b"]]),
        ("date", ["'2024-01-02'", "NULL", "'infinity'"], ["2024-01-02", None, "infinity"]),
        ("timestamp", ["'-infinity'", "NULL", "'2024-01-02 03:04'"], ["-infinity", None, "2024-01-02 03:04:00"]),
        ("time", ["'08:30'", "NULL", "'24:00'"], ["08:30:00", None, "24:00:00"]),
        ("interval", ["'1 day'", "NULL", "'90 min'"], [datetime.timedelta(1), None, datetime.timedelta(minutes=90)]),
        ("uuid", [f"'{'0' * 32}'", "NULL", "NULL"], ["00000000-0000-0000-0000-000000000000", None, None]),
        ("int4range", ["'[1,3)'", "NULL", "NULL"], ["[1, 3)", None, None]),
        ("bytea", ["'a'", "NULL", "'\\xff'"], [b"a", None, b"\xff"]),
    ],
    "mysql": [
        ("BIT(1)", ["0", "NULL", "1"], [0, None, 1]),
        ("BIT(12)", ["0", "5", "4095"], [0, 5, 4095]),
        ("DATE", ["'2024-01-02'", "NULL", "'0000-00-00'"], ["2024-01-02", None, "0000-00-00"]),
        ("BIGINT UNSIGNED", ["1", "2", str(2**64 - 1)], ["1", "2", str(2**64 - 1)]),
        ("DECIMAL(65, 30)", ["1.5", "2", "1e20"], [1.5, 2, 1e20]),
        ("ENUM('a', 'b')", ["'a'", "'b'", "NULL"], ["a", "b", None]),
        ("TIME", ["'36:00'", "NULL", "'-1:00'"], [datetime.timedelta(1.5), None, datetime.timedelta(hours=-1)]),
    ],
}


@pytest.mark.parametrize("batch_size", [2, 1000])
def test_odd_values_are_read_whichever_batch_they_are_in(database, monkeypatch, batch_size):
    monkeypatch.setattr("rulemill.sources.driver_values.BATCH", batch_size)
    types, literals, expected = zip(*ODD_VALUES[database.kind], strict=True)
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(types))
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*literals, strict=True))
    database.execute(f"CREATE TABLE made ({columns})", f"INSERT INTO made VALUES {rows}")
    table = database.read(table="made")
    assert list(table.to_pydict().values()) == list(expected)
    assert len(set(row_hashes.hash_rows(table))) == 3


@pytest.mark.parametrize(
    "query, rows",
    [
        ("SELECT * FROM kept ORDER BY n -- the last", 2),
        ("SELECT * FROM kept; /* all */", 2),
        ("SELECT kept.*, n FROM kept", 3),  # which cannot be narrowed
    ],
)
def test_a_query_gives_the_same_columns_from_a_watermark_on(database, query, rows, monkeypatch):
    monkeypatch.setattr(watermarks, "LOOKBACK_ROWS", 2)
    whole = database.read(query)
    newest = database.read(query, since=watermarks.advance(whole, "n", None)["since"])
    assert newest.equals(whole[-rows:])


@on("postgres")
def test_nan_and_mixed_time_zones(database):
    table = database.read(
        "VALUES ('NaN'::numeric, timestamptz '2024-01-01 12:00+02'), (1.5, timestamptz '2024-01-01 05:00-05')"
    )
    assert math.isnan(table[0][0].as_py())
    assert table[1].to_pylist() == [datetime.datetime(2024, 1, 1, 10, tzinfo=datetime.UTC)] * 2


def test_odd_duckdb_values_come_as_their_text(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute(
            f"""CREATE TABLE "lots %" (n INT, a DATE, b TIMESTAMPTZ, c UNION(n INT, t TEXT),
                d BIT, e UHUGEINT, f DATE[]);
            INSERT INTO "lots %" VALUES (1, '2024-01-02', NULL, 7, '101', 1, []),
                (2, 'infinity', '-infinity', 'TNTC', NULL, {2**128 - 1}, ['infinity'])"""
        )
    path = tmp_path / "a.duckdb"
    assert databases.read_duckdb(path, Origin(path=path)).table.drop_columns("source_row").to_pydict() == {
        "n": [1, 2],
        "a": ["2024-01-02", "infinity"],
        "b": [None, "-infinity"],
        "c": ["7", "TNTC"],
        "d": ["101", None],
        "e": ["1", str(2**128 - 1)],
        "f": ["[]", "[infinity]"],
    }
    ordered = databases.read_duckdb(path, Origin(path=path, query='SELECT c, c FROM "lots %" ORDER BY n DESC; -- x'))
    assert ordered.table["c_2"].to_pylist() == ["TNTC", "7"]


def test_a_duckdb_file_is_only_read(tmp_path):
    path = tmp_path / "a.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 1 AS n; CREATE SEQUENCE counter")
    before = path.read_bytes()
    for query in [*WRITES, "SELECT nextval('counter')", f"COPY kept TO '{tmp_path}/copy'"]:
        with pytest.raises(ConfigError):
            databases.read_duckdb(path, Origin(path=path, query=query))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_locked_duckdb_file_is_retried_and_a_damaged_one_is_not(tmp_path):
    path = tmp_path / "block.duckdb"
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", hold, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(TransientError, match="Could not set lock"):
            databases.read_duckdb(path, Origin(path=path))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError):
        databases.read_duckdb(path, Origin(path=path))


@pytest.mark.parametrize("url", ["postgresql://ann@/lab?host={}", "mysql+pymysql://ann@/lab?unix_socket={}/down"])
def test_a_database_that_is_down_on_a_unix_socket_is_retried(url):
    with tempfile.TemporaryDirectory() as folder, pytest.raises(TransientError, match="No such file"):
        databases.read_url(Origin(url=url.format(folder), table="lots"), Path(folder))


@on("sqlite")
def test_a_locked_sqlite_file_is_retried(database):
    with closing(sqlite3.connect(database.url.database)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(TransientError, match="locked"):
            database.read(table="kept", url=database.written_url + "?timeout=0")


def test_a_wrong_query_is_not_retried(database):
    for query in ("SELECT absent FROM kept", "SELECT * FROM absent", "SELECT n FROM kept, kept AS again"):
        with pytest.raises(DataError, match=r"absent|ambiguous"):
            database.read(query)


@on("postgres", "mysql")
def test_a_wrong_password_is_not_retried_and_a_lost_connection_is(database, monkeypatch):
    monkeypatch.setenv("WRONG_URL", database.url.set(password="wrong").render_as_string(hide_password=False))
    with pytest.raises(DataError, match=r"authentication failed|Access denied"):
        database.read(table="kept", url="${WRONG_URL}")
    if database.kind == "postgres":
        with pytest.raises(TransientError):
            database.read("SELECT pg_terminate_backend(pg_backend_pid())")


SECRET = "Hunter2-" * 12  # so long that a database cuts it short


def test_no_error_or_column_name_repeats_a_variable(database, monkeypatch):
    monkeypatch.setenv("PW", SECRET)
    with pytest.raises(DataError, match=r"may repeat the value of \$\{PW\}") as fault:
        database.read("SELECT ${PW}x FROM kept")
    assert "hunter2" not in "".join(traceback.format_exception(fault.value)).lower()
    table = database.read("SELECT length('${PW}') FROM kept")
    assert table[0][0].as_py() == len(SECRET)
    assert "Hunter2" not in table.column_names[0]


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("file", ["data.csv", "data.duckdb"])
def test_a_query_is_stored_as_written_and_the_cache_follows_its_variables(project, monkeypatch, file):
    project.write("x\n" + "".join(f"{n}.5\n" for n in range(20)))
    with duckdb.connect(project.folder / "data.duckdb") as connection:
        connection.execute("CREATE TABLE source AS SELECT range + 0.5 AS x FROM range(20)")
    source = {"path": file, "query": "SELECT x, length('${PW}') FROM source WHERE x < ${MOST}"}
    monkeypatch.setenv("PW", SECRET)
    for most in (10, 15):
        monkeypatch.setenv("MOST", str(most))
        result = project.run(source=source, until="clean")
        assert len(result.table("clean")) == most

    with pytest.raises(rulemill.RulemillError, match=r"source\.query failed\. \w+ Error\. The rest") as fault:
        project.run(source=source | {"query": "SELECT '${PW}'::INT FROM source"})
    assert b"Hunter2" not in stored_bytes(project) + str(fault.value).encode()

    monkeypatch.delenv("PW")
    assert load(result.folder / "config.yaml").config.source.query == source["query"]
    with pytest.raises(rulemill.RulemillError, match=r"source\.query cannot be used: .* PW is not set"):
        project.run(source=source)


def test_monitoring_goes_on_from_a_mark_under_the_expanded_query(project, monkeypatch):
    random = np.random.default_rng(0)
    engine = sa.create_engine(f"sqlite:///{project.folder}/lots.db", poolclass=sa.NullPool)
    weeks = iter(range(100))

    def taken(*sizes):
        for size in sizes:
            batch(random, next(weeks), size).to_sql("lots", engine, if_exists="append", index=False)
        return rulemill.monitor(project.config, track=False).table("batches")["records"].tolist()

    def configure(key):
        source = {"url": "sqlite:///lots.db", "query": f"SELECT * FROM lots WHERE line <> '{key}'"}
        project.configure(source=source, columns={"day": "time"}, target="grade", monitoring={})

    configure("first-secret")  # what 0.1.0 made of ${PW} on loading
    assert taken(300, 300, 300, 300) == []
    assert taken(200) == [200]
    configure("${PW}")
    monkeypatch.setenv("PW", "first-secret")
    assert taken() == []
    monkeypatch.setenv("PW", "second-secret")
    assert taken(50) == [50]
    assert b"second-secret" not in stored_bytes(project)
