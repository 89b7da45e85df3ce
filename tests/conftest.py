import pytest

from compilewatch.contract.home import Home


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")
