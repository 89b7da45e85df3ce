from journals import case, checked, command, covered, read, write_run

from compilewatch.store.publish import publish

STATES = "select model, metric, state, note from regressions order by all"


def write(home, night, bad):
    rows = [("coverage", case("a"), covered(breaks=int(bad), recompiles=int(bad)))]
    write_run(home, night, [*rows, ("accuracy", case("bert"), checked("crash" if bad else "pass"))])
    publish(home)


def test_accepting_opens_the_gates_and_outlives_a_rebuild(home):
    for night in range(3):
        write(home, night, night > 0)
    assert command(home, "report", "--fail-on", "open")[0] == 1

    status, _, message = command(home, "accept", "a", "berd", "--note", "n")
    assert status == 2 and "Did you mean 'bert'?" in message
    assert command(home, "accept", "a", "--note", " ")[0] == 2
    assert {state for _, _, state, _ in read(home, STATES)} == {"open"}

    status, out, _ = command(home, "accept", "a", "--metric", "recompiles", "--note", "first")
    assert status == 0 and out.endswith(": recompiles of a\n") and out.count("\n") == 1
    assert command(home, "report", "night-0001", "--fail-on", "regression")[0] == 1
    [(finding,)] = read(home, "select distinct finding from regressions where model = 'a'")
    command(home, "accept", finding, "bert", "--note", "it's known; --")
    status, out, _ = command(home, "report", "night-0001", "--fail-on", "regression")
    assert status == 0 and "No new regressions; 2 accepted" in out and "it's known; --" in out
    assert command(home, "report", "--fail-on", "open")[0] == 0

    home.database.unlink()
    assert {row[2:] for row in read(home, STATES)} == {("accepted", "it's known; --")}

    write(home, 3, False)
    write(home, 4, True)
    assert [row[2] for row in read(home, STATES)] == ["open", "recovered"] * 3
