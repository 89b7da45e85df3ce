"""Bad input gets one message with the fix and its exit status, and stores nothing."""

import shutil
import sys

import pytest

from compilewatch.cli import main

# arguments, config, exit status, part of the message
REQUESTS = [
    ("--model hf_burt", "", 2, "Did you mean 'hf_bert'?"),
    ("--model timm:resnett18", "", 2, "Did you mean 'resnet18'?"),
    ("--model missing.py", "", 2, "There is no model file"),
    ("--model no.such:thing", "", 2, "`paths`"),
    ("--model torchbench:x", "", 2, "Set `torchbench`"),
    ("--suite tim", "", 2, "Did you mean 'timm'?"),
    ("--stage acuracy", "", 2, "--stage cannot be 'acuracy'. Did you mean 'accuracy'?"),
    ("--dtype int4", "", 2, "Choose from"),
    ("--variant dinamic", "", 2, "Did you mean 'dynamic'?"),
    ("--timeout -1", "", 2, "--timeout cannot be -1.0"),
    ("--timeout 0", "", 2, "--timeout cannot be 0.0"),
    ("--torch newest", "", 2, "Give a version such as"),
    ("--torch 2.3.0", "", 2, "too old"),
    ("--torch missing.whl", "", 2, "There is no wheel"),
    ("--torch 2.13.0 --python python3", "", 2, "leave one out"),
    ("--python /no/python", "", 2, "There is no interpreter"),
    ("--runner docker --python python3", "", 2, "--base-image"),
    ("--runner docker", "", 3, "no-engine. Start one, set DOCKER_HOST, or use --runner local."),
    ("--resume nothing", "", 2, "There is no run 'nothing'"),
    ("other.toml", "", 2, "There is no config file other.toml"),
    ("", "timout = 3", 2, "timout is not a setting. Did you mean 'timeout'?"),
    ("", "[timing]\nbudgit = 3", 2, "timing.budgit is not a setting. Did you mean 'budget'?"),
    ("", "modes = ['train']", 2, "Did you mean 'training'?"),
    ("", "models = [", 2, "is not valid TOML"),
    ("--include smoke_gtp2", "", 2, "Did you mean 'smoke_gpt2'?"),
    ("", "suites = 'timm'", 2, "It takes a list, as in ['timm']."),
    ("", "torch = 2.10", 2, "Put it in quotes."),
    ("", "runner = local", 2, "(at line 1, column 10). Text needs quotes."),
    ("", "track = \u201cmain\u201d", 2, r"The character there is '\u201c'"),
    ("", "timeout = true", 2, "timeout cannot be true. It takes a number."),
    ("", "threads = 99999999999", 2, "less than or equal to 4096"),
    ("", "[timing]\nbudget = 3\nmodes = ['training']", 2, "Move modes above the first [table]."),
    ("", "paths = ['~nobody-here']", 2, "which does not exist"),
    ("", "include = ['nothing']", 2, "Nothing is left to run"),
    pytest.param(
        "--device cuda", "", 2, "--device cpu", marks=pytest.mark.skipif(shutil.which("nvidia-smi"), reason="a GPU")
    ),
]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["compilewatch", *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize(("arguments", "config", "status", "message"), REQUESTS)
def test_run(command, tmp_path, arguments, config, status, message):
    (tmp_path / "compilewatch.toml").write_text(config)
    code, out, err = command("run", *arguments.split())
    assert (code, out, len(err.splitlines())) == (status, "", 1)
    assert message in err
    assert not (tmp_path / ".compilewatch").exists()


def test_the_service_refuses_a_wrong_torch_now_and_not_at_night(command, tmp_path):
    (tmp_path / "compilewatch.toml").write_text("torch = 'Nightly'")
    code, _, err = command("serve")
    assert (code, "torch cannot be 'Nightly'" in err) == (2, True)


def test_a_misspelt_file_gets_its_neighbour(command, tmp_path):
    (tmp_path / "Ranker.py").touch()
    assert "Did you mean 'Ranker.py'?" in command("run", "--model", "rankr.py")[2]


def test_a_home_that_cannot_be_made(command, tmp_path):
    (tmp_path / "file").touch()
    code, _, err = command("run", "--runner", "local", "--home", "file/home")
    assert (code, "Not a directory" in err) == (3, True)


def test_a_prefect_server_that_is_not_there(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "not a url")
    code, _, err = command("run", "--runner", "local")
    assert (code, "unset PREFECT_API_URL" in err) == (3, True)
    assert not (tmp_path / ".compilewatch").exists()


def test_list_shows_entries_with_the_configs_settings(command, tmp_path):
    (tmp_path / "compilewatch.toml").write_text("[overrides]\nsmoke_gpt2.skip = 'later'\n'*resnet*'.batch_size = 7")
    assert command("list", "smoke", "--format", "csv")[1].splitlines() == [
        "kind,name,suite,about",
        'model,smoke_resnet18,smoke,"resnet18, batch 7"',
        "model,smoke_gpt2,smoke,skipped: later",
    ]


def test_doctor_gives_a_fix_for_each_finding(command, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    code, out, err = command("doctor")
    lines = [line.split(None, 1) for line in out.splitlines()]
    assert (code, err) == (3, "compilewatch: A run cannot work here until this is fixed: compiler.\n")
    assert {rest.split()[0] for level, rest in lines if level != "fix"} == {
        "engine",
        "compiler",
        "gpu",
        "disk",
        "noise",
    }
    assert all(lines[n + 1][0] == "fix" for n, (level, _) in enumerate(lines) if level in ("warning", "problem"))
    assert ["fix", "Install g++, or set CXX."] in lines
