"""Imports are inside the fixtures, so that the cuda tests need only torch and pydantic."""

import os
import shutil

import pytest

from compilewatch.contract.home import Home

UNTIMED_FOLDERS = {"accuracy", "diagnose", "coverage", "exporters", "workloads", "common"}


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes each")


def pytest_collection_modifyitems(items):
    """The slow files first, so that no process is left with one at the end.

    Timed work waits until the other process has left the device. So the files that hold it for long come before those.
    Those that need an image come after them, since .ci/run is building it meanwhile.
    """
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    with_images = {item.path for item in items if item.get_closest_marker("docker")}

    def order(item):
        return item.path not in slow, UNTIMED_FOLDERS.isdisjoint(item.path.parts[-3:-1]), item.path in with_images

    items.sort(key=order)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("--long"):
        pytest.skip("takes minutes: give --long")


def pytest_configure(config):
    # Kept between test runs, since a warm toolchain saves half a minute.
    os.environ.setdefault("COMPILEWATCH_CACHE", str(config.rootpath / ".pytest_cache" / "compilewatch"))
    os.environ["COMPILEWATCH_PROGRESS_DELAY"] = "inf"  # or what a command prints would depend on its speed
    for name in ("COMPILEWATCH_HOME", "PREFECT_API_URL"):
        os.environ.pop(name, None)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture(scope="session")
def measure(tmp_path_factory):
    """Takes models through real stages without Prefect. See measuring.py."""
    from measuring import Measurer

    return Measurer(tmp_path_factory)


@pytest.fixture(scope="session")
def browser():
    from needs import unavailable
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def client():
    from needs import docker_client

    return docker_client()


@pytest.fixture(scope="session")
def base(client, tmp_path_factory):
    from needs import base_image

    return base_image(client, tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def built_base(base, tmp_path_factory):
    """The base, with the stages' image built on it. A test with a deadline needs that: a build can take any time."""
    from needs import stages_image

    stages_image(base, tmp_path_factory.mktemp("image"))
    return base
