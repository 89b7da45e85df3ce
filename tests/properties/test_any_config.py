"""Any config gives a plan that can be stored, or a message."""

import contextlib
import json
from pathlib import Path

import pytest
from generating import damaged, seeded
from hypothesis import given
from hypothesis import strategies as st
from interface import config_keys

from compilewatch.contract.errors import UsageError
from compilewatch.contract.plan import Plan
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan

EXAMPLE = (Path(__file__).parents[2] / "examples" / "gpu-nightly.toml").read_bytes()
WORDS = [
    "",
    " ",
    ".",
    "~",
    "~nobody-here/x.py",
    "smoke",
    "*",
    "[",
    "a:b",
    "__main__:x",
    "hf:",
    "\0.py",
    "x" * 300 + ".py",
]
TEXTS = st.sampled_from(WORDS) | st.text(max_size=8)


def quoted(text):
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


SCALARS = st.one_of(
    TEXTS.map(quoted),
    st.integers(-1, 3).map(str),
    st.integers().map(str),
    st.floats().map(repr),
    st.sampled_from(["true", "false", "2026-01-01", "02:00:00"]),
)
VALUES = st.one_of(
    SCALARS,
    st.lists(SCALARS, max_size=2).map(lambda items: f"[{', '.join(items)}]"),
    st.builds(lambda key, value: f"{{ {quoted(key)} = {value} }}", TEXTS, SCALARS),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("project") / "compilewatch.toml"


@seeded
@given(st.lists(st.tuples(st.sampled_from(config_keys()), VALUES), min_size=1, max_size=2))
def test_any_value_under_any_key(path, settings):
    path.write_text("".join(f"{key.replace('*', 'smoke_gpt2')} = {value}\n" for key, value in settings))
    with contextlib.suppress(UsageError):
        plan = make_plan(load_config(path, {}), path.parent, "cpu")
        assert Plan.model_validate_json(plan.model_dump_json()).stages == plan.stages


@seeded
@given(st.sampled_from(["models", "paths", "packages", "microbench.files", "include"]), TEXTS)
def test_any_text_as_a_name_or_a_path(path, key, text):
    path.write_text(f"{key} = [{quoted(text)}]")
    with contextlib.suppress(UsageError):
        assert make_plan(load_config(path, {}), path.parent, "cpu").cases


@seeded
@given(damaged(EXAMPLE))
def test_a_damaged_file_is_read_or_named(path, data):
    path.write_bytes(data)
    try:
        load_config(path, {})
    except UsageError as error:
        assert str(path) in str(error)


@seeded
@given(
    st.text(min_size=1).filter(lambda text: "\0" not in text),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_arrives_whole_however_the_file_was_saved(path, track, encoding, newline):
    path.write_bytes(f"timeout = 5{newline}track = {quoted(track)}{newline}".encode(encoding))
    assert load_config(path, {}).track == track
