"""Two profiles that are written by hand, and the causes that they give."""

import json

import pytest
from journals import case, read, write_run

from compilewatch.contract.measurements import Outcome
from compilewatch.contract.profiles import LineShare, ModelLine, Profile, StepPart
from compilewatch.experiments.explanation import explain
from compilewatch.store import journal
from compilewatch.store.publish import publish

MODEL = case("model")


def part(kind, name, ms, shares, side="compiled", shapes=None, **more):
    """`shares` is by the line's text."""
    return {"side": side, "kind": kind, "name": name, "ms": ms, "shapes": shapes}, shares, more


def profile(texts, *parts, file="/m.py", peak_mb=None):
    def lines(shares, more):
        more = {"operators": ["op"], **more}
        return [LineShare(file=file, line=texts.index(text) + 1, share=n, **more) for text, n in shares.items()]

    return Profile(
        parts=[StepPart(**fields, lines=lines(shares, more)) for fields, shares, more in parts],
        lines=[ModelLine(file=file, line=n, text=t, peak_mb=(peak_mb or {}).get(t)) for n, t in enumerate(texts, 1)],
        eager_ms=1,
        compiled_ms=1,
        resident_mb=2,
        is_timed_code=True,
    )


@pytest.fixture
def causes(home):
    def rows(base, head, step_ms=(None, None), view="slowdown_causes", columns="line, base_ms, head_ms, what_changed"):
        for night, each in enumerate((base, head)):
            write_run(home, night, [("profile", MODEL, Outcome(status="pass", profile=each))])
        journal.append(home.journal("night-0000"), explain(home, MODEL.id, ["night-0000", "night-0001"], step_ms))
        publish(home)
        gain = "head_ms - base_ms" if view == "slowdown_causes" else "head_mb - base_mb"
        return read(home, f"select {columns} from {view} order by {gain} desc, line")

    return rows


def test_lines_are_matched_although_they_moved_and_a_new_one_starts_at_zero(causes):
    base = profile(
        ["a = x @ w", "gone()"], part("library", "mm", 5, {"a = x @ w": 1}), part("kernel", "k", 1, {"gone()": 1})
    )
    texts = ["import this", "b = x.sort()", "a = x @ w"]
    head = profile(texts, part("library", "mm", 5, {"a = x @ w": 1}), part("fallback", "aten.sort", 3, {texts[1]: 1}))
    assert causes(base, head) == [
        (2, 0, 3, "the line is new; a new fallback to eager's aten.sort"),
        (3, 5, 5, "nothing: its code is the same"),
        (None, 1, 0, "the line no longer runs"),
    ]


def test_a_fused_kernels_extra_time_goes_to_the_line_that_changed(causes):
    base = profile(["a = x.exp()", "b = a ** 2"], part("kernel", "k0", 10, {"a = x.exp()": 0.9, "b = a ** 2": 0.1}))
    head = profile(["a = x.exp()", "b = a ** 2.5"], part("kernel", "k7", 20, {"a = x.exp()": 0.9, "b = a ** 2.5": 0.1}))
    assert [row[:3] for row in causes(base, head)] == [(2, 1, pytest.approx(11)), (1, 9, pytest.approx(9))]


def test_a_slow_spell_during_one_profile_is_scaled_away(causes):
    base = profile(["big", "small"], part("library", "mm", 90, {"big": 1}), part("kernel", "k", 10, {"small": 1}))
    head = profile(["big", "small"], part("library", "mm", 180, {"big": 1}), part("kernel", "k", 40, {"small": 1}))
    assert causes(base, head, (100, 110), columns="line, head_ms, share") == [(2, 20, 1), (1, 90, 0)]


ONE = {"a": 1}
FUSED = part("kernel", "k", 1, {"a": 0.5, "b": 0.5})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([FUSED], [part("kernel", "k", 5, ONE), part("kernel", "j", 1, {"b": 1})], "it is no longer fused with line 2"),
        (
            [part("kernel", "k", 1, ONE)],
            [part("kernel", "k", 5, ONE, is_scalar=True)],
            "its loop is no longer vectorized",
        ),
        ([part("kernel", "k", 1, ONE)], [part("kernel", "k", 5, ONE, operators=["clone"])], "a new copy"),
        ([part("library", "mm", 1, ONE)], [part("library", "bmm", 5, ONE)], "a call of bmm in place of mm"),
        (
            [part("kernel", "k", 1, ONE)],
            [part("operator", "aten::sin", 5, ONE)],
            "aten::sin now runs outside the graph",
        ),
        ([], [part("graph break", "graph break", 5, ONE)], "a new graph break"),
        (
            [part("library", "mm", 1, ONE), part("operator", "mm", 1, ONE, "eager", "[2, 2]")],
            [part("library", "mm", 5, ONE), part("operator", "mm", 1, ONE, "eager", "[2, 9]")],
            "op gets [2, 9] in place of [2, 2]",
        ),
    ],
)
def test_what_changed_is_named_across_environments(causes, before, after, expected):
    base, head = (
        profile(["a", "b"], *parts, file=f"/{name}/site-packages/library/model.py")
        for name, parts in (("old", before), ("new", after))
    )
    assert causes(base, head, columns="line, what_changed")[0] == (1, expected)


def test_both_sides_code_is_kept_for_the_slowest_line(causes, home):
    home.path.mkdir()
    sides = []
    for name, ms in (("fast", 1), ("slow", 2)):
        (home.path / name).write_text(json.dumps([f"{name}();"]))
        sides.append(profile(["a"], part("kernel", "k", ms, ONE)).model_copy(update={"code": name}))
    expected = ("the generated code differs", "fast();", "slow();")
    assert causes(*sides, columns="what_changed, base_code, head_code") == [expected]


def test_memory_is_explained_by_line(causes):
    base, head = (profile(["a", "b"], FUSED, peak_mb={"a": 1, "b": mb}) for mb in (1, 9))
    assert causes(base, head, view="memory_causes", columns="text, base_mb, head_mb") == [
        ("b", 1, 9),
        ("a", 1, 1),
        ("weights and inputs", 2, 2),
    ]


def test_a_failed_profile_is_given_as_the_reason(home):
    write_run(home, 0, [("profile", MODEL, Outcome(status="inconclusive", detail="it broke"))])
    found = explain(home, MODEL.id, ["night-0000", "night-0000"], (1, 2))
    assert (found.lines, found.detail) == ([], "the base has no profile: it broke")
