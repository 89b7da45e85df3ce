"""Which GPUs a run takes, with a script in place of nvidia-smi."""

from pathlib import Path

import pytest

from compilewatch.contract.config import Config
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.health.gpu import check_gpus
from compilewatch.planning.device import choose_device, gpus_for_a_run
from compilewatch.runners.base import DockerUnavailable
from compilewatch.runners.container import sandbox


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(__file__).parents[1] / "support" / "cuda_stand_in"), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, "GPU-aaaa GPU-bbbb"),
        ("1, 0,1", "GPU-bbbb GPU-aaaa"),
        ("2,0", "GPU-bccc"),
        ("0,7,1", "GPU-aaaa"),
        ("GPU-bb,GPU-aaaa", "GPU-bbbb GPU-aaaa"),
        ("MIG-1,MIG-2", "MIG-1"),
    ],
)
def test_the_visible_gpus_of_the_first_model_are_used(monkeypatch, visible, expected):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (choose_device("auto"), gpus_for_a_run("cuda")) == ("cuda", expected.split())


@pytest.mark.parametrize("visible", ["", "-1", "3", "GPU-b", "none"])
def test_a_setting_that_leaves_no_gpu_is_named(monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_device("auto") == "cpu"
    with pytest.raises(UsageError, match=f"CUDA_VISIBLE_DEVICES={visible} names none of this machine's 3 GPUs"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("variant", "runner", "warnings"),
    [("aot-inductor", "local", 1), ("aot-inductor", "docker", 0), ("default", "local", 0)],
)
def test_doctor_looks_for_the_toolkit_if_a_variant_needs_it(monkeypatch, tmp_path, variant, runner, warnings):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "missing"))
    results = check_gpus(Config(variants=[variant], runner=runner))
    assert sum("no CUDA toolkit" in each.summary for each in results) == warnings


def test_an_old_driver_is_told_from_a_missing_container_toolkit(monkeypatch):
    """No engine here has a GPU, so this one answers as NVIDIA's toolkit does."""

    def run_command(client, image, command, device_requests=(), environment=(), **_):
        if device_requests and "NVIDIA_DISABLE_REQUIRE" not in environment:
            raise InfrastructureError("requirement error: unsatisfied condition: cuda>=13.0")

    monkeypatch.setattr(sandbox, "run_command", run_command)
    monkeypatch.setattr(sandbox, "sandbox_options", lambda client: {})
    with pytest.raises(DockerUnavailable, match=r"driver is too old .*cuda>=13.0.*580.*--base-image"):
        sandbox.check_mounts_and_gpus(None, "image", "cuda")
