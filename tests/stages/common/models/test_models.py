"""Every form of SPEC, and every suite entry, loads."""

import json

import pytest

from compilewatch.planning.catalog import model_suites

pytestmark = pytest.mark.slow

FILES = {
    "with_kwargs": "def build(): return (lambda x, *, y: x + y), (torch.ones(2, 3),), {'y': torch.ones(3)}",
    "kernelbench": """
        class Model(torch.nn.Linear):
            pass
        def get_init_inputs(): return [3, 5]
        def get_inputs(): return [torch.ones(7, 3)]
    """,
    "a/twin": "from helper import size\ndef build(): return torch.sin, (torch.ones(size),)",
    "b/twin": "from helper import size\ndef build(): return torch.sin, (torch.ones(size),)",
    "ours/nets/inside": "from ..sizes import size\ndef build(): return torch.sin, (torch.ones(size),)",
    "resized": "def build(): return torch.nn.Linear(3, 1), (torch.ones(2, 3),)",
}
BESIDE = {
    "a/helper": "size = 11",
    "b/helper": "size = 12",
    "ours/__init__": "",
    "ours/nets/__init__": "",
    "ours/sizes": "size = 13\ndef make(): return torch.cos, (torch.ones(size, 2),)",
    "classes": """
        class Net(torch.nn.Identity):
            def get_example_inputs(self): return (torch.ones(14),)
    """,
}
TORCHBENCH_MODEL = """
import torch
class Model:
    def __init__(self, test, device, batch_size): self.size = batch_size or 15
    def get_module(self): return torch.nn.Linear(2, 2), (torch.ones(self.size, 2),)
"""
SHAPES = {
    "with_kwargs": "float32[2, 3], float32[3]",
    "kernelbench": "float32[7, 3]",
    "a/twin": "float32[11]",
    "b/twin": "float32[12]",
    "inside": "float32[13]",
    "ours.sizes:make": "float32[13, 2]",
    "classes:Net": "float32[14]",
    "torchbench:tiny": "float32[15, 2]",
    "resized": "float32[5, 3]",
    "timm:test_resnet": "float32[2, 3, 160, 160]",
    "torchvision:squeezenet1_1": "float32[2, 3, 224, 224]",
}
LOADS = "results left join raw.load using (run_id, case_id) where stage = 'load'"


def test_each_form_of_spec(measure, tmp_path):
    (folder := tmp_path / "torchbenchmark" / "models" / "tiny").mkdir(parents=True)
    (folder / "__init__.py").write_text(TORCHBENCH_MODEL)
    specs = ["FOLDER/classes.py:Net", *(name for name in SHAPES if ":" in name and name != "classes:Net")]
    settings = {"stages": ["load"], "torchbench": tmp_path, "overrides": {"resized": {"batch_size": 5}}}
    rows = measure(FILES, beside=BESIDE, models=specs, **settings).by_model(LOADS)
    assert {name: row["detail"] or row["input_shapes"] for name, row in rows.items()} == SHAPES


def test_inputs_fit_a_repositorys_configuration(measure, tmp_path):
    """transformers takes a folder wherever it takes a repository's ID."""
    layers = {"num_hidden_layers": 1, "hidden_size": 48, "num_attention_heads": 2, "intermediate_size": 16}
    whisper = {"encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 20, "max_target_positions": 30}
    repositories = {
        "BertForMaskedLM": ({"model_type": "bert", "max_position_embeddings": 50, **layers}, "int64[1, 48]"),
        "T5ForConditionalGeneration": ({"model_type": "t5", "num_layers": 1}, "int64[1, 128], int64[1, 128]"),
        "ViTModel": ({"model_type": "vit", "image_size": 32, "num_channels": 1, **layers}, "float32[1, 1, 32, 32]"),
        "WhisperModel": ({"model_type": "whisper", **whisper}, "float32[1, 80, 40], int64[1, 28]"),
    }
    for name, (config, _) in repositories.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(json.dumps({**config, "architectures": [name]}))
    rows = measure(models=[f"hf:{tmp_path / name}" for name in repositories], stages=["load"]).by_model(LOADS)
    found = {name.rpartition("/")[2]: row["detail"] or row["input_shapes"] for name, row in rows.items()}
    assert found == {name: shapes for name, (_, shapes) in repositories.items()}


def test_a_repository_with_its_own_code_is_refused_without_a_question(tmp_path, monkeypatch):
    from compilewatch.stages.sources import huggingface

    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("transformers asked"))
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"own Python code.* --model") as refusal:
        huggingface.build(str(tmp_path), {}, None)
    assert "trust_remote_code" not in str(refusal.value)


@pytest.mark.parametrize("name", ["timm_mixer", "tv_shufflenet_v2", "tv_googlenet"])
def test_an_untrained_models_output_depends_on_its_input(name):
    from compilewatch.stages.sources import vision

    [entry] = (entry for entries in model_suites().values() for entry in entries if entry.name == name)
    model, (images,), _, _ = vision.build(**entry.source.model_dump(), batch_size=2)
    first, second = model.eval()(images).detach()
    assert (first - second).norm() > 0.01 * first.norm()


@pytest.mark.long
def test_every_suite_entry_loads(measure):
    suites = model_suites()
    assert len(suites["huggingface"]) >= 20 and len(suites["timm"]) >= 15 and len(suites["torchvision"]) >= 8
    names = [entry.name for entries in suites.values() for entry in entries]
    rows = measure(models=names, stages=["load"]).by_model(LOADS)  # by name, since a suite may bring its own stage
    assert {name: row["detail"] or row["status"] for name, row in rows.items()} == dict.fromkeys(names, "pass")


def test_the_source_is_the_file_and_what_it_imports_from_the_project(measure):
    source = "import colorsys\ndef build(): return (lambda x: x * __import__('settings').SCALE), (torch.ones(3),)"
    scales = {"a": 1, "b": 1, "c": 2}
    beside = {f"{folder}/settings": f"SCALE = {scale}" for folder, scale in scales.items()} | {"b/unused": ""}
    rows = measure({f"{folder}/net": source for folder in scales}, beside=beside, stages=["load"]).by_model("cases")
    assert rows["a/net"]["source_hash"] == rows["b/net"]["source_hash"] != rows["c/net"]["source_hash"]
