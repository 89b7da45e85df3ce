"""Two incremental runs of several models. Between them, something different happens to each."""

import pytest
from measuring import write_models

from compilewatch.report.formats import render_report

pytestmark = pytest.mark.slow

LINEAR = "def build(): return torch.nn.Linear(3, 3), (torch.ones(2, 3),)"
WITH_HELPER = """
    from helper import forward
    def build(): return forward, (torch.ones(3),)
"""
# These read a file, as a model reads its weights or settings. No hash of Python sources can see that change.
READS_A_NUMBER = """
    import pathlib, time
    number = float(pathlib.Path(__file__).with_name("number").read_text())
    def build(): return forward, (torch.ones(3),)
"""
MODELS = {
    "same": LINEAR,
    "helped": WITH_HELPER,
    "wrong": READS_A_NUMBER + "    def forward(x): return x + (number if torch.compiler.is_compiling() else 0)",
    "eager_moves": READS_A_NUMBER + "    def forward(x): return x + (0 if torch.compiler.is_compiling() else number)",
    "slower": READS_A_NUMBER
    + """
    wait = torch.compiler.disable(lambda: time.sleep(0.02 + 0.02 * number))
    def forward(x): return (wait(), x + 1)[1]
    """,
    "other_size": READS_A_NUMBER
    + """
    def other_inputs(): return (torch.ones(4 + int(number)),)
    def forward(x): return x + (torch.compiler.is_compiling() and len(x) == 5)
    """,
    "other_path": READS_A_NUMBER
    + """
    def other_inputs(): return (torch.ones(4),)
    def forward(x): return x + (number if torch.compiler.is_compiling() and len(x) == 4 else 0)
    """,
    "prints": READS_A_NUMBER
    + """
    def forward(x):
        if number: print("a break that splits no graph")
        return x + 1
    """,
    "fails": "def build(): return (lambda x: x + torch.compiler.is_compiling()), (torch.ones(3),)",
}
SETTINGS = {
    "stages": ["coverage", "performance"],
    "variants": ["traced"],
    "custom_variants": {"traced": {"backend": "eager"}},
    "timing": {"budget": 0.1, "min_processes": 2},
    "nightly": {"full_every": 1000},
    "blame_timeout": 0,
    "is_incremental": True,
}


def latest(stored, view):
    return stored.by_model(f"{view} where run_id = (select arg_max(run_id, started_at) from runs)")


def first_run(stored):
    return stored.rows("select arg_min(run_id, started_at) as id from runs")[0]["id"]


@pytest.fixture(scope="module")
def stored(measure, tmp_path_factory):
    folder = tmp_path_factory.mktemp("incremental")
    for number in (0, 1):
        (folder / "number").write_text(str(number))
        stored = measure(MODELS, beside={"helper": f"def forward(x): return x + {number}"}, folder=folder, **SETTINGS)
    return stored


def test_only_the_verdicts_of_unchanged_cases_are_reused_and_they_name_their_run(stored):
    for view in ("coverage", "accuracy"):
        reused = {model: row["reused_from"] for model, row in latest(stored, view).items() if row["reused_from"]}
        assert reused == dict.fromkeys(["same", "slower"], first_run(stored))
    assert latest(stored, "speedups")["same"]["cold_compile_reused_from"] == first_run(stored)
    assert stored.rows("from raw.planned anti join raw.results using (run_id, stage, case_id)") == []


def test_a_result_that_has_changed_without_its_source_is_checked_in_full(stored):
    statuses = {model: row["status"] for model, row in latest(stored, "accuracy").items()}
    assert [model for model, status in sorted(statuses.items()) if status == "mismatch"] == [
        "eager_moves",
        "fails",
        "other_path",
        "other_size",
        "wrong",
    ]
    raised = stored.rows("select model from regressions where metric = 'accuracy_status' order by model")
    assert [row["model"] for row in raised] == ["eager_moves", "other_path", "other_size", "wrong"]


def test_a_graph_break_that_a_settings_file_turns_on_is_found(stored):
    assert stored.rows("select model from regressions where metric = 'graph_breaks'") == [{"model": "prints"}]


def test_a_case_that_is_slower_is_timed_in_full(stored):
    row = latest(stored, "speedups")["slower"]
    assert (row["agrees_with"], row["processes"] >= 2, row["compiled_ms"] >= 40) == (None, True, True)


def test_a_reused_value_is_no_point_of_the_history(stored):
    rows = stored.rows("select metric, count(*) as points from history where model = 'same' group by all")
    points = {row["metric"]: row["points"] for row in rows}
    for metric in ("coverage_status", "graph_breaks", "accuracy_status", "error", "cold_compile_s"):
        assert points[metric] == 1, metric
    for metric in ("load_status", "performance_status", "compiled_ms", "speedup", "compiled_peak_mb"):
        assert points[metric] == 2, metric


def test_the_reports_say_what_was_reused(stored):
    run_id = latest(stored, "accuracy")["same"]["run_id"]
    assert "For 2 unchanged cases" in render_report(stored.home, run_id, "text")
    assert "Reused from" in render_report(stored.home, run_id, "html")


@pytest.mark.long
def test_a_changed_backend_is_checked_in_full_although_loading_the_model_does_not_import_it(measure, tmp_path):
    settings = SETTINGS | {"custom_variants": {"traced": {"backend": "backend:run"}}, "paths": [tmp_path]}
    reused = []
    for source in ("def run(graph, inputs): return graph",) * 2 + ("def run(graph, inputs): return graph.forward",):
        write_models(tmp_path, {"backend": source})
        stored = measure({"net": LINEAR}, folder=tmp_path, **settings)
        reused.append(latest(stored, "accuracy")["net"]["reused_from"])
    assert reused == [None, first_run(stored), None]


@pytest.mark.long
@pytest.mark.parametrize(
    "more", [{}, {"modes": ["training"]}, {"modes": ["train-loop"]}, {"variants": ["aot-inductor"]}]
)
def test_inductors_code_is_rechecked_from_the_kept_cache(measure, tmp_path, more):
    for _ in range(2):
        stored = measure({"net": LINEAR}, folder=tmp_path, **SETTINGS | {"variants": ["default"]} | more)
    assert latest(stored, "accuracy")["net"]["reused_from"] == first_run(stored)


@pytest.mark.long
def test_a_loop_whose_last_batch_has_changed_is_checked_in_full(measure, tmp_path):
    model = """
    import pathlib
    number = float(pathlib.Path(__file__).with_name("number").read_text())
    def build(): return torch.nn.Linear(3, 3), (torch.ones(2, 3),)
    def batches(): return [torch.ones(2, 3)] * 9 + [torch.full((2, 3), number)]
    """
    reused = []
    for number in (1, 1, 2):
        (tmp_path / "number").write_text(str(number))
        stored = measure({"net": model}, folder=tmp_path, **SETTINGS | {"modes": ["train-loop"]})
        reused.append(latest(stored, "accuracy")["net"]["reused_from"])
    assert reused == [None, first_run(stored), None]
