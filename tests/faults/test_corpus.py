"""Real faults of Inductor, through the accuracy stage. benchmarks/faults.py runs all of them, on any labelled torch."""

from importlib import metadata

import pytest
from fault_corpus import CASES, FOLDER, agrees, file_of, series_of

# Wrong values, a wrong dtype, wrong aliasing and an error, none of which depends on the CPU. The last case is correct.
SAMPLE = ["arange_scaled", "ldexp_mixed", "temperature_scale", "batch_norm_view", "rotary_bf16"]


def test_every_case_is_labelled():
    assert {path.stem for path in (FOLDER / "cases").glob("*.py")} == CASES.keys()


@pytest.mark.slow
def test_a_sample_of_the_faults_is_named(measure):
    series = series_of(metadata.version("torch"))
    if series not in CASES[SAMPLE[0]]["expect"]:
        pytest.skip(f"truth.json has no labels for torch {series}")
    stored = measure(models=[str(file_of(name)) for name in SAMPLE], stages=["accuracy"], blame_timeout=0)
    rows = stored.by_model("accuracy")
    assert {name: rows[name] for name in SAMPLE if not agrees(CASES[name]["expect"][series], rows[name])} == {}
