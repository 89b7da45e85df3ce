"""A change that alters what a model computes is no cure, although the changed model agrees with its own eager run."""

import pytest
from checking import case_of

from compilewatch.engine.search.eager_step import compare_with_saved_step, save_eager_step
from compilewatch.stages.sources import model_of

# The weights differ from build to build, whatever the seed.
MODEL = """
    import os
    class Model(torch.nn.Linear):
        def forward(self, x):
            return {}
    def build():
        torch.manual_seed(int.from_bytes(os.urandom(4)))
        return Model(8, 8), (torch.randn(4, 8),)
"""


@pytest.mark.parametrize(
    ("edited", "status"),
    [
        ("(lambda: torch.nn.Linear.forward(self, x))().erf()", "pass"),
        ("super().forward(x).tanh()", "mismatch"),
        ("(x @ self.weight.T + self.bias.detach()).erf()", "mismatch"),
    ],
)
def test_an_edited_model_is_compared_with_the_unedited_one(tmp_path, edited, status):
    def model(name, expression):
        return model_of(case_of(tmp_path / name, MODEL.format(expression), "training"), "cpu")

    save_eager_step(model("before", "super().forward(x).erf()"), tmp_path / "step.pt")
    assert compare_with_saved_step(model("after", edited), tmp_path / "step.pt").status == status
