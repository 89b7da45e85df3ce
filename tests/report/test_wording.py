import pytest

from compilewatch.report.document import CodePair
from compilewatch.report.wording import conclusion_words, places_and_reasons


def test_recompiles_with_one_place_and_cure_share_that_cure():
    sites = [{"file": "a.py", "line": 3, "reason": f"step == {n}", "cure": "Use a tensor."} for n in range(7)]
    sites.append({"file": "a.py", "line": 9, "reason": "unknown", "cure": None})
    assert places_and_reasons(sites).splitlines() == [
        "a.py:3: step == 0",
        "a.py:3: step == 1",
        "and 5 more",
        "  cure: Use a tensor.",
        "a.py:9: unknown",
    ]


@pytest.mark.parametrize(
    ("within", "words"), [(0.3, "unchanged to within 30%"), (1.96, "no change found, but the interval is wide")]
)
def test_a_very_wide_interval_is_not_called_unchanged(within, words):
    row = {"metric": "cold_compile_s", "conclusion": "unchanged", "unchanged_within": within, "base": 20}
    assert conclusion_words(row) == words


def test_a_diff_of_generated_code_keeps_its_indentation_but_does_not_compare_it():
    pair = CodePair("    for (i)\n        load();", "    for (i)\n        for (j)\n            load();")
    assert pair.as_diff().text.splitlines()[3:] == [" for (i)", "+    for (j)", "         load();"]
