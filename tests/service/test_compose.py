"""docker/compose.yaml, as a user who is not root. A stage must really run from there."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from measuring import Stored, write_models
from needs import stages_image, unavailable
from services import NEVER, Api, free_port, until

from compilewatch.planning.config_file import load_config
from compilewatch.runners import package_index

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.long]

ROOT = Path(__file__).parents[2]


def test_a_stage_runs_from_under_compose(client, base):
    has_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    if not (has_plugin or shutil.which("docker-compose")):
        unavailable("Docker Compose is not installed")
    with tempfile.TemporaryDirectory() as name:
        root, port, user = Path(name), free_port(), os.getuid() or 4321
        project, source, cache = root / "my models", root / "source", root / "cache"
        # An image that has torch already, so that the service has next to nothing to build.
        with_torch = stages_image(base, root)
        write_models(project, {"good": "def build(): return (lambda x: x.sin() + 1), (torch.randn(9),)"})
        (project / "compilewatch.toml").write_text(f"""
            models = ["good.py"]
            stages = ["load"]
            runner = "docker"
            base_image = "{with_torch}"
            nightly.cron = "{NEVER}"
            service = {{ port = {port}, environments = ["latest"] }}
        """)
        shutil.copytree(
            ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*cache", ".venv", ".git", "__pycache__")
        )
        for folder in (source / "docker", project):
            shutil.copy(package_index.ca_bundle(), folder / "ca.crt")
        cache.mkdir()
        root.chmod(0o755)
        for folder in (project, cache):
            os.chown(folder, user, -1)
        variables = {
            "PROJECT": project,
            "CACHE": cache,
            "SERVICE_USER": f"{user}:{os.getgid() or user}",
            "DOCKER_GID": Path("/var/run/docker.sock").stat().st_gid,
            "SERVICE_BASE_IMAGE": base,
            "SSL_CERT_FILE": project / "ca.crt",
            "PIP_INDEX_URL": package_index.indexes(load_config(None, {}))[0] or "",
        }

        def compose(*words):
            program = ["docker", "compose"] if has_plugin else ["docker-compose"]
            command = [*program, "--file", source / "docker" / "compose.yaml", "--project-name", f"test{port}", *words]
            subprocess.run(
                command, env={**os.environ, **{key: str(value) for key, value in variables.items()}}, check=True
            )

        built, password = [], project / ".compilewatch" / "service" / "password"
        try:
            compose("up", "--build", "--detach")
            service = Api(port, until(lambda: password.exists() and password.read_text().strip()))
            until(service.is_ready)
            flow_run = service.ended(service.start("nightly").json()["id"])
            assert flow_run["state_name"] == "Completed", flow_run["state"]["message"]
            [row] = Stored(project).rows("from results join runs using (run_id) where stage = 'load'")
            built.append(row["image"])
            assert (row["model"], row["status"], row["runner"]) == ("good", "pass", "docker")
            assert Stored(project).home.database.stat().st_uid == user
            assert service.api.get(f"{service.url}/compilewatch/reports/{row['run_id']}").is_success
        finally:
            compose("logs")
            compose("down", "--rmi", "all")
            for tag in built:
                client.images.remove(tag)
