"""The generate check, in this process."""

import pytest
from checking import case_of, check_source

from compilewatch.engine.process.phases import Aborted
from compilewatch.stages.sources import model_of

OWN_MODEL = """
class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = torch.nn.Embedding(50, 16), torch.nn.Linear(16, 50)

    def forward(self, tokens, values=None, start=0):
        x, positions = self.embed(tokens), torch.arange(tokens.size(1)) + start
        values = x.new_zeros(len(x), 64, 16) if values is None else values
        values.index_copy_(1, positions, x)
        mask = torch.arange(64) <= positions[:, None]
        return self.head(torch.nn.functional.scaled_dot_product_attention(x, values, values, mask)), values

def build():
    return Decoder(), (torch.randint(50, (2, 24)),)

def decode(model, tokens, cache):
    values, start = cache or (None, torch.tensor(0))
    logits, values = model(tokens, values, start)
    return logits, (values, start + tokens.size(1))
"""
SMALL = {
    "llama": "AutoModelForCausalLM, num_hidden_layers=1, hidden_size=16, num_attention_heads=2, intermediate_size=16",
    "t5": "AutoModelForSeq2SeqLM, num_layers=1, d_model=16, num_heads=2, d_kv=8, d_ff=16",
}
TRANSFORMER = """
import transformers
def small(auto, **config):
    return auto.from_config(transformers.AutoConfig.for_model({name!r}, vocab_size=50, **config))
def build():
    return small(transformers.{settings}), (), {{"input_ids": torch.randint(3, 50, (2, 12))}}
"""


def transformer(name):
    return TRANSFORMER.format(name=name, settings=SMALL[name])


def test_a_users_own_model_passes_with_a_point_for_each_token(tmp_path):
    outcome = check_source(tmp_path, OWN_MODEL, "generate", new_tokens=4)
    assert outcome.status == "pass"
    points = outcome.trajectory.points
    assert [(point.label, point.step) for point in points] == [
        (f"prompt of {length}", step) for length in (5, 10, 20) for step in (1, 2, 3, 4)
    ]
    assert all(point.compiled_value == point.eager_value < 0 for point in points)


@pytest.mark.parametrize("source", [OWN_MODEL, transformer("llama")], ids=["own", "llama"])
def test_a_cache_slot_written_late_is_named_at_the_first_token_that_reads_it(tmp_path, source):
    outcome = check_source(tmp_path, source, "generate", "faulty_workloads:late_cache_slot", prompt_lengths=[6])
    assert (outcome.status, outcome.accuracy.tensor) == ("mismatch", "output['token 2 after a prompt of 6']")
    assert [point.error > 1e-3 for point in outcome.trajectory.points[:3]] == [False, True, True]


def test_an_encoder_decoder_passes(tmp_path):
    outcome = check_source(tmp_path, transformer("t5"), "generate", new_tokens=3, prompt_lengths=[6])
    assert (outcome.status, outcome.accuracy.warning, len(outcome.trajectory.points)) == ("pass", None, 3)


def test_a_near_tie_between_two_tokens_is_no_fault(tmp_path):
    tie = """
def decode(model, tokens, cache):
    logits = model(tokens)[0][:, -1]
    top = logits.amax(-1, keepdim=True) + 1
    second = top * (1 + (2e-7 if torch.compiler.is_compiling() else -2e-7))
    return torch.cat([top, second, logits[:, 2:]], -1), None
"""
    assert check_source(tmp_path, OWN_MODEL + tie, "generate", new_tokens=3, prompt_lengths=[6]).status == "pass"


def test_it_generates_what_transformers_itself_does(tmp_path):
    workload = model_of(case_of(tmp_path, transformer("llama"), "generate", prompt_lengths=[12]), "cpu").new_workload()
    tokens = [logits.argmax(-1).tolist() for logits in workload.step().values()]
    text = workload.instance.model.generate(**workload.instance.inputs[1], max_new_tokens=16, eos_token_id=None)
    assert tokens == text[:, 12:].T.tolist()


def test_a_model_that_cannot_generate_is_skipped(tmp_path):
    with pytest.raises(Aborted, match=r"decode\(\) in its file") as raised:
        check_source(tmp_path, "def build(): return torch.sin, (torch.randn(3),)", "generate")
    assert raised.value.status == "skipped"
