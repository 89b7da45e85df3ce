import pytest
from journals import case, checked, command, loaded, select, write_run
from made_up_experiments import write_rounds

from compilewatch.contract.config import Config
from compilewatch.contract.experiments import CompareSettings, ExperimentRole, Round, RoundSide
from compilewatch.experiments.stopping import is_undecided
from compilewatch.planning.config_file import load_config
from compilewatch.store import journal
from compilewatch.store.preview import Preview
from compilewatch.store.select import select as rows_of

SLOWER, SAME = [1.012, 1.018], [0.997, 1.003]
CONCLUSION = "select conclusion from comparisons where metric = 'compiled_ms'"


def compared(home, ratios, precision=0.005, source="edited", code="code", kernels=4, **head_environment):
    config, net = Config(track="compare", compare=CompareSettings(precision=precision)), case("net")

    def side(number, base_run, source, code, kernels, **environment):
        compiled = checked(code=code, kernels=kernels, moved_mb=2.0 * kernels)
        role = ExperimentRole(kind="compare", label=f"v{number}", base_run=base_run)
        outcomes = [("load", net, loaded(source=source)), ("accuracy", net, compiled)]
        return write_run(home, number, outcomes, config, role=role, **environment)

    base = side(0, None, "source", "code", 4)
    head = side(1, base, source, code, kernels, **head_environment)
    write_rounds(home, head, net, ratios)
    return base, head


def needs_more_rounds(home, runs):
    rows = rows_of(Preview(home).of(*runs), "from staging.paired_changes where run_id = $run", runs[1])
    return any(is_undecided(row, 0.08) for row in rows if row["metric"] == "compiled_ms")


@pytest.mark.parametrize(
    ("ratios", "precision", "conclusion", "goes_on"),
    [
        (SLOWER * 15, 0.005, "worse", False),
        (SLOWER * 15, None, "unchanged", False),
        (SAME * 15, 0.005, "unchanged", False),
        (SAME * 2, 0.005, "undecided", True),
        ([1.5, 1.51] * 2, 0.005, "worse", True),
    ],
)
def test_rounds_go_on_until_the_interval_is_as_narrow_as_asked(home, ratios, precision, conclusion, goes_on):
    assert needs_more_rounds(home, compared(home, ratios, precision)) == goes_on
    assert select(home, CONCLUSION) == [(conclusion,)]


@pytest.mark.parametrize(
    ("differences", "goes_on"),
    [({}, False), ({"source": "edited"}, True), ({"code": "other"}, True), ({"torch_git": "other"}, True)],
)
def test_only_a_case_in_which_nothing_differs_is_spared_the_further_rounds(home, differences, goes_on):
    assert needs_more_rounds(home, compared(home, SAME * 2, **{"source": "source", **differences})) == goes_on


def test_samples_are_compared_with_those_that_were_taken_at_the_same_time(home):
    """The machine slows down all through a round. The head has fewer samples, and so misses the slowest period."""
    drifting = [10 * 1.001**number for number in range(300)]
    base = RoundSide(eager_ms=[20] * 4, compiled_ms=drifting)
    head = RoundSide(eager_ms=[20] * 4, compiled_ms=[1.015 * each for each in drifting[:260]])
    _, head_run = compared(home, [])
    rounds = [Round(stage="performance", case_id=case("net").id, number=n, base=base, head=head) for n in range(1, 9)]
    journal.append(home.journal(head_run), *rounds)
    found = select(home, "select change, conclusion from comparisons where metric = 'compiled_ms'")
    assert found == [(pytest.approx(0.015), "worse")]


def test_the_precise_times_get_half_the_chance_of_a_false_alarm(home):
    compared(home, SAME * 15)
    errors = dict(select(home, "select metric, margin / noise from staging.paired_changes"))
    # Student's t with 21 degrees of freedom, at 0.5% for the compiled time, and a third of that for the others.
    assert len(errors) == 4
    assert (errors["compiled_ms"], errors["eager_ms"]) == pytest.approx((2.83, 3.31), abs=0.01)


def test_the_report_gives_the_counts_that_need_no_timing(home):
    base, _ = compared(home, SAME * 15, code="other", kernels=6)
    counts = "select is_same_code, base_kernels, head_kernels, base_moved_mb, head_moved_mb from code_changes"
    assert select(home, counts) == [(False, 4, 6, 8, 12)]
    report = command(home, "report", base)[1]
    assert "4 -> 6" in report
    assert "unchanged to within 0." in report


def test_a_flag_keeps_the_other_keys_of_its_table(tmp_path):
    (path := tmp_path / "compilewatch.toml").write_text("compare = { min_rounds = 7, budget = 50 }")
    settings = load_config(path, {"compare": {"precision": 0.01, "budget": 9}}).compare
    assert settings == CompareSettings(min_rounds=7, precision=0.01, budget=9)
