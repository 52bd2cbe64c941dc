import ctypes.util
import os
import shutil

import pytest
from hypothesis import settings

import reacher

pytest.register_assert_rewrite("support")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def reach_run(tmp_path_factory):
    """A trained run, shared: do not change it."""
    return reacher.train(out=tmp_path_factory.mktemp("reach"))


@pytest.fixture
def own_run(reach_run, tmp_path):
    """A copy of it to damage."""
    return shutil.copytree(reach_run.path, tmp_path / "own")


@pytest.fixture
def needs():
    """Skips a test whose system package is missing, except in CI, which installs them all."""

    def check(present, package):
        if not present and not os.environ.get("CI"):
            pytest.skip(f"needs {package}")

    return check


@pytest.fixture
def opengl(needs):
    needs(ctypes.util.find_library("OSMesa"), "libosmesa6")
