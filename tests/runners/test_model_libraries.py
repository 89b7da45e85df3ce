"""A model library that the interpreter lacks is fetched into the cache, with the real uv and a local index."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from indexes import serving, wheel
from uv import find_uv_bin

from compilewatch.contract.errors import InfrastructureError
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.runners.interpreter import package_versions
from compilewatch.runners.model_libraries import fetch_missing

TIMM, TRANSFORMERS = metadata.version("timm"), metadata.version("transformers")


@pytest.fixture
def python(tmp_path):
    """An interpreter with torch 2.12.0 and numpy 1.0, neither of which is the index's newest."""
    uv = [find_uv_bin(), "--quiet", "--no-config", "--no-cache"]
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    wheels = [wheel(tmp_path / "own", "torch", "2.12.0"), wheel(tmp_path / "own", "numpy", "1.0")]
    subprocess.run([*uv, "pip", "install", "--python", tmp_path / "venv", *wheels], check=True)
    return tmp_path / "venv/bin/python"


@pytest.fixture
def fetch(tmp_path, python, monkeypatch):
    """Returns the versions that a run of these models fetches."""
    monkeypatch.setenv("COMPILEWATCH_CACHE", str(tmp_path / "cache"))
    index = tmp_path / "index"
    for torch, vision in [("2.12.0", "0.27.0"), ("2.12.1", "0.27.1"), ("2.13.0", "0.28.0")]:
        wheel(index / "torch", "torch", torch)
        wheel(index / "torchvision", "torchvision", vision, [f"torch=={torch}", "numpy"])
    wheel(index / "timm", "timm", TIMM, ["torch", "torchvision"])
    wheel(index / "transformers", "transformers", TRANSFORMERS, ["numpy", "tokenizers"])
    for name, version in [("numpy", "1.0"), ("numpy", "2.0"), ("tokenizers", "1.0")]:
        wheel(index / name, name, version)

    def run(*models, index_name="index"):
        settings = {"models": list(models), "index_url": f"{url}/{index_name}", "device": "cpu"}
        folder = fetch_missing(make_plan(load_config(None, settings), tmp_path), python, print)
        return folder and {each.name: each.version for each in metadata.distributions(path=[str(folder)])}

    with serving(tmp_path) as url:
        yield run


def test_installing_compilewatch_brings_no_model_library():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert [each for each in project["dependencies"] if each.startswith(("transformers", "timm", "torchvision"))] == []


def test_only_what_is_missing_is_fetched_to_match_torch_and_the_interpreter_is_untouched(fetch, python):
    before = package_versions(python)
    assert fetch("timm:resnet18") == {"timm": TIMM, "torchvision": "0.27.0"}
    assert fetch("hf:gpt2") == {"transformers": TRANSFORMERS, "tokenizers": "1.0"}
    assert package_versions(python) == before


def test_an_installed_library_is_used_whatever_its_version(fetch, python, tmp_path):
    old = wheel(tmp_path / "own", "transformers", "4.50.0")
    subprocess.run([find_uv_bin(), "--quiet", "--no-cache", "pip", "install", "--python", python, old], check=True)
    assert fetch("hf:gpt2") is None


def test_a_model_file_needs_what_it_imports_through_its_other_files(fetch, tmp_path):
    (tmp_path / "layers").mkdir()
    (tmp_path / "layers/__init__.py").write_text("from . import backbone")
    (tmp_path / "layers/backbone.py").write_text("from torchvision.models import resnet18")
    (tmp_path / "net.py").write_text("import layers\ndef build(): ...")
    (tmp_path / "plain.py").write_text("import torch\ndef build(): ...")
    assert fetch(str(tmp_path / "net.py")) == {"torchvision": "0.27.0"}
    assert fetch(str(tmp_path / "plain.py")) is None


def test_only_the_first_run_needs_the_index(fetch):
    with pytest.raises(InfrastructureError, match=r"lacks transformers.*pip install transformers torch==2\.12\.0"):
        fetch("hf:gpt2", index_name="empty")
    assert fetch("hf:gpt2") == fetch("hf:gpt2", index_name="empty")


def test_a_library_that_does_not_work_with_this_torch_is_not_blamed_on_the_model(fetch, tmp_path):
    wheel(tmp_path / "index/torchvision", "torchvision", "0.27.0", code="raise RuntimeError('no operator nms')")
    with pytest.raises(InfrastructureError, match="does not work with this torch: RuntimeError: no operator nms"):
        fetch("torchvision:resnet18")
