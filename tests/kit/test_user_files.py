"""A kit takes what its models import and read, and nothing else of the project."""

import sys
from pathlib import Path

import pytest

from compilewatch.engine.subjects import user_code
from compilewatch.kit.packing.user_files import HOOKS, UserFiles
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan

PROJECT = {
    "nets/flat.py": """
import importlib, json, os, pathlib, sys, torch, einops
from layers import Block
try:
    import flash_attn
except ImportError:
    pass
HERE = pathlib.Path(__file__).parent
sys.path.insert(0, str(HERE / "../vendor"))
import vendored
importlib.import_module("by_name")
SIZES = json.load(open(HERE.parent / "configs" / "flat.json"))
WEIGHTS, OWN, KEYS, SHARED = "weights/flat.pt", pathlib.Path(__file__).with_suffix(".yaml"), ".env", "/etc/passwd"
def build():
    return Block(WEIGHTS)
""",
    "nets/layers.py": "from shared.ops import fused\nimport timm.layers",
    "nets/by_name.py": "",
    "nets/flat.yaml": "",
    "nets/unused.py": "import pandas",
    "vendor/vendored.py": "def broken(:",
    "shared/ops.py": "",
    "shared/unused.py": "",
    "configs/flat.json": "",
    "configs/unused.json": "",
    "weights/flat.pt": "",
    "data/train/0.jpg": "",
    "data/.cache/key": "",
    ".env": "",
    "src/zoo/__init__.py": "import yaml",
    "src/zoo/vision/__init__.py": "",
    "src/zoo/vision/net.py": "from .. import blocks\nfrom .stem import *",
    "src/zoo/vision/stem.py": "import scipy",
    "src/zoo/blocks.py": "import numpy",
    "src/zoo/train.py": "import wandb",
    "src/zoo/fused.so": "",
    "src/zoo/last.ckpt": "",
    "backends.py": "",
}


@pytest.fixture
def find(tmp_path, monkeypatch):
    for name, text in PROJECT.items():
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path / "project")

    def run(*paths, **settings):
        plan, found = make_plan(load_config(None, settings), Path.cwd(), "cpu"), UserFiles(Path.cwd())
        found.add_plan(plan)
        for path in paths:
            found.add_path(Path(path), plan)
        return found, {str(file.relative_to(tmp_path)).removeprefix("project/") for file in found.files}

    return run


def test_a_file_with_its_imports_and_the_files_that_it_names(find):
    found, names = find(models=["nets/flat.py"])
    assert names == {
        *("nets/flat.py", "nets/layers.py", "nets/by_name.py", "vendor/vendored.py", "shared/ops.py"),
        *("nets/flat.yaml", "configs/flat.json", "weights/flat.pt"),
    }
    assert (found.libraries, found.optional_libraries) == ({"einops", "timm"}, {"flash_attn"})


@pytest.mark.parametrize("spec", ["src/zoo/vision/net.py", "zoo.vision.net:build"])
def test_a_package_has_all_its_code_but_only_the_libraries_that_the_model_reaches(find, spec):
    found, names = find(models=[spec])
    assert names == {name for name in PROJECT if name.startswith("src/zoo") and not name.endswith(".ckpt")}
    assert found.libraries == {"yaml", "scipy", "numpy"}


def test_a_backend_and_a_named_folder(find):
    variants = {"variants": ["mine"], "custom_variants": {"mine": {"backend": "backends:mine"}}}
    assert find("data", models=["smoke_gpt2"], **variants)[1] == {"backends.py", "data/train/0.jpg"}


def test_an_editable_install_is_the_users_code(find, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "einops.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    monkeypatch.delitem(sys.modules, "einops", raising=False)
    found, names = find(models=["nets/flat.py"])
    assert "elsewhere/einops.py" in names
    assert (found.import_paths, found.libraries) == ({tmp_path / "elsewhere"}, {"timm"})


BUILD = "def build(): return open('needed.json')\n"
MAIN = "if __name__ == '__main__':\n    "
HELPERS = """
PRIVATE = "private.csv"
def sizes(): return open("needed.json")
def patients(): return open(PRIVATE)
"""


@pytest.mark.parametrize(
    "source",
    [
        f"{BUILD}{MAIN}open('private.csv')",
        f"{BUILD}if '__main__' == __name__ and True:\n    import private_keys",
        "if __name__ != '__main__':\n    open('needed.json')\nelse:\n    open('private.csv')",
        f"{BUILD}def load(): open('private.csv')\ndef main(): load()\n{MAIN}main()",
        f"{BUILD}def main():\n    import private_keys\n{MAIN}main()",
        f"{BUILD}DATA = Path(__file__).parent / 'private.csv'\n{MAIN}open(DATA)",
        f"{BUILD}@click.option('--data', default='private.csv')\ndef main(data): pass\n{MAIN}main()",
        f"{BUILD}@torch.no_grad()\ndef evaluate(path='private.csv'): pass",
        f"{BUILD}class Rows(Dataset):\n    def __init__(self): open('private.csv')\n{MAIN}Rows()",
        f"{BUILD}def batches(): return open('private.csv')",
        "def build():\n    'private.csv'\n    return open('needed.json').train()\ndef train(): open('private.csv')",
        "from helpers import patients, sizes as load\ndef build(): return load()\ndef main(): patients()",
        f"import json\ndef build(): json.load(open('needed.json'))\ndef load(): open('private.csv')\n{MAIN}load()",
        "from helpers import *\ndef build(): return sizes()",
        "import helpers\ndef build(): return helpers.sizes()",
        "class Net:\n    def load(self): open('needed.json')\n    def train_dataloader(self): open('private.csv')\n"
        "def build(): return Net().load()",
        "class Model:\n    def forward(self): open('needed.json')\ndef get_inputs(): pass",
        f"@register\ndef small(): open('needed.json')\ndef main(): open('private.csv')\n{MAIN}main()",
        f"def small(): open('needed.json')\ndef build(): return globals()[name]()\n{MAIN}open('private.csv')",
        "class Unused:\n    sizes = json.load(open('needed.json'))",
    ],
)
def test_only_what_building_the_model_can_reach(find, source):
    files = {"net.py": source, "helpers.py": HELPERS, "needed.json": "", "private.csv": "", "private_keys.py": ""}
    for name, text in files.items():
        Path(name).write_text(text)
    assert find(models=["net.py"])[1] - {"helpers.py"} == {"net.py", "needed.json"}


def test_a_hook_counts_in_the_mode_that_calls_it(find):
    Path("net.py").write_text("def build(): pass\ndef batches(): return open('configs/flat.json')")
    assert find(models=["net.py"], modes=["train-loop"])[1] == {"net.py", "configs/flat.json"}
    assert set(HOOKS) == set(user_code.HOOKS)
