"""Input past a limit is refused by name, and nothing is stored."""

import pytest
from journals import command

from compilewatch.contract import limits

VARIANTS = [f"v{number}" for number in range(3000)]
CONFIGS = {
    "size": ("#" * (limits.CONFIG_BYTES + 1), "larger than the 1 MB"),
    "lists": ("models = " + "[" * 100_000, "nested deeper than the 32 levels"),
    "tables": ("custom_variants.a.options = " + "{a=" * 40 + "1" + "}" * 40, "nested deeper than the 32 levels"),
    "dotted key": ("a." * 400_000 + "a = 1", "nested deeper than the 32 levels"),
    "digits": ("threads = " + "9" * 5000, "is not valid TOML"),
    "cases": (
        f"suites = ['huggingface', 'timm']\nvariants = {VARIANTS}\n"
        + "".join(f"custom_variants.{name} = {{}}\n" for name in VARIANTS),
        "114,000 cases, and the limit is 100,000",
    ),
    "mistakes": ("".join(f"key{number} = 1\n" for number in range(20_000)), "There are more."),
    "one long value": (f"runner = '{'x' * 500_000}'", "[...]"),
}
HEADER = "date,model,metric,value\n"
HISTORIES = {
    "nesting": ('{"a":' * 100_000, "line 1: this is nested deeper than 32 levels"),
    "runs": (
        HEADER + "".join(f"2026-01-01 00:00:00.{n:06},a,speedup,1\n" for n in range(limits.IMPORTED_RUNS + 1)),
        "10,001 runs",
    ),
    "cases": (HEADER + "".join(f"2026-01-01,m{n},speedup,1\n" for n in range(limits.CASES + 1)), "100,000 cases"),
    "number": (f"{HEADER}2026-01-01,a,speedup,{'1' * 100_000}x\n", "is not a number"),
    "date": (f"{HEADER}{'1 ' * 50_000},a,speedup,1\n", "is not a whole date"),
}


def refusal(home, *words):
    status, out, message = command(home, *words)
    assert (status, out, home.path.exists()) == (2, "", False)
    assert len(message) < 5000
    return message


@pytest.mark.parametrize("name", CONFIGS)
def test_configs(home, tmp_path, name):
    (path := tmp_path / "config.toml").write_text(CONFIGS[name][0])
    assert CONFIGS[name][1] in refusal(home, "run", path)


@pytest.mark.parametrize("name", HISTORIES)
def test_histories(home, tmp_path, name):
    (path := tmp_path / "history").write_text(HISTORIES[name][0])
    assert HISTORIES[name][1] in refusal(home, "import", path)


def test_the_size_of_an_import_is_that_of_all_its_files(home, tmp_path):
    (small := tmp_path / "small.csv").write_text(HEADER)
    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.IMPORT_BYTES)
    assert f"With {large}, the files pass the 256 MB" in refusal(home, "import", small, large)


def test_a_config_without_end(home):
    assert "larger than the 1 MB" in refusal(home, "run", "/dev/zero")
