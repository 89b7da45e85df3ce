import json

import pytest
from journals import case, checked, command, write_run

from compilewatch.contract.home import Home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    write_run(home, 0, [("accuracy", case("=cmd()"), checked("mismatch", error=float("nan")))])
    return home


def test_formats(home):
    sql = "select model, error, -1 as n, warning from accuracy"
    assert command(home, "query", sql) == (0, "model   error   n  warning\n=cmd()    nan  -1  -\n", "")
    assert command(home, "query", sql, "--format", "csv")[1] == "model,error,n,warning\n'=cmd(),nan,-1,\n"
    rows = json.loads(command(home, "query", sql, "--format", "json")[1])
    assert rows == [{"model": "=cmd()", "error": "NaN", "n": -1, "warning": None}]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("from speedup", "speedups"), ("delete from raw.runs", "only reads"), ("select 1; select 2", "one statement")],
)
def test_bad_sql_is_a_usage_error(home, sql, cause):
    status, out, message = command(home, "query", sql)
    assert (status, out) == (2, "") and cause in message


@pytest.mark.parametrize(
    "sql",
    [
        "copy (select 1) to '{database}'",
        "explain analyze copy (select 1) to '{database}'",
        "explain analyze delete from raw.runs",
        "from query('delete from raw.runs')",
        "export database '{journals}'",
        "attach '{database}' as again",
        "pragma profiling_output = '{database}'",
        "create view mine as select 1",
        "from enable_logging(storage = 'file', storage_path = '{journals}')",
    ],
)
def test_nothing_in_the_home_can_be_changed(home, sql):
    def contents():
        return {path: path.read_bytes() for path in home.path.rglob("*") if path.is_file()}

    command(home, "query", "from runs")
    before = contents()
    command(home, "query", sql.format(database=home.database, journals=home.journals))
    assert contents() == before
