"""Follow each guide block by block, in a copy of project/, and check that the product prints what the page shows.

Each line of an `sh` block is run, and a `bash` block is left out. A block whose first line names a file is saved.
"""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from manual import DOCS, blocks_of, file_name_of, is_shown, output_of
from services import free_port

GUIDES = sorted(DOCS.glob("guides/*.md"))
NOT_FOLLOWED = {"upgrade-torch": "it installs several releases of torch, at 6 GB each"}


@pytest.fixture
def project(tmp_path):
    """A repository with three commits on `main`. The second makes the model twice as slow."""
    folder = shutil.copytree(Path(__file__).with_name("project"), tmp_path / "project")
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
    model = (folder / "net.py").read_text()
    for source in (model.replace("depth=2", "depth=1"), model, f"{model}# A change that costs nothing.\n"):
        (folder / "net.py").write_text(source)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message=Change the model"], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(not torch.__version__.startswith("2.16"), reason="the guides show the output of torch 2.16")
@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_the_guide_does_what_it_says(guide, project):
    if guide.stem in NOT_FOLLOWED:
        pytest.skip(NOT_FOLLOWED[guide.stem])
    for_torchrun = {"PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    printed = ""
    for language, text in blocks_of(guide):
        if language == "sh":
            printed = " ".join(output_of(line, project, **for_torchrun) for line in text.splitlines())
        elif language == "text":
            assert is_shown(text, printed), text
        elif name := file_name_of(text):
            if name == "compilewatch.toml" and "runner" not in text:
                text = f'runner = "local"\n{text}'
            (project / name).write_text(text)
    assert printed, "the guide has no command"
