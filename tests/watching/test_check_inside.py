"""A watched program may call `compilewatch.check` itself."""

PROGRAM = """
import torch
double = torch.compile(lambda x: 2 * x, backend="eager")  # the watcher now supplies the package
double(torch.randn(2))
import compilewatch
assert compilewatch.check(double, torch.randn(2), backend="eager").status == "pass"
"""


def test_check_works_under_watch(watch):
    outcome, _ = watch(["python", "-c", PROGRAM])
    assert (outcome.status, outcome.program.exit_code, outcome.program.eager_fallbacks) == ("pass", 0, 0)


def test_the_watcher_starts_even_if_check_is_the_first_to_import_dynamo(watch):
    program = "import compilewatch, torch; compilewatch.check; torch.compile(torch.sin, backend='eager')(torch.ones(2))"
    assert watch(["python", "-c", program])[0].status == "pass"
