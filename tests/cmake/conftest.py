import pytest
from toy_build import Build


@pytest.fixture
def build(tmp_path, cli):
    return Build(tmp_path, cli("cmake-dir").out.rstrip("\n"))
