"""Videos, rendering and the report's page."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image
from support import REACHER, cli, refused

import reacher
from reacher.sim import scene


def share_near(frame, colour):
    """The share of pixels with about this hue, however they are lit."""
    pixels = np.asarray(frame, float).reshape(-1, 3) + 1e-9
    cosine = pixels @ colour / np.linalg.norm(pixels, axis=1) / np.linalg.norm(colour)
    return np.mean(cosine > 0.995)


def test_play_writes_a_gif_and_an_mp4_in_which_the_arm_moves(reach_run, opengl):
    short = ("play", reach_run.path, "--episodes", 1, "--set", "env.episode_steps=8")
    cli(*short)
    cli(*short, "--out", "arm.mp4")
    assert "--force" in refused(*short)
    with Image.open("reacher.gif") as gif:
        assert gif.n_frames == 9
    with imageio.get_reader("arm.mp4") as video:
        frames = np.array(list(video.iter_data()), float)
    assert len(frames) == 9 and (np.abs(frames[-1] - frames[0]) > 50).mean() > 0.003


def test_a_frame_shows_goal_region_and_instrument_but_no_crosshairs(opengl):
    def frame(**settings):
        with gymnasium.make("reacher/Reach-v0", render_mode="rgb_array", **settings) as env:
            env.reset(options={"goal": [1.45, 0.6, 0.75]})
            return env.render()

    plain, yellow = frame(), (0.95, 0.75, 0.1)
    assert share_near(plain, (0.9, 0.45, 0.05)) > 0 and share_near(plain, (0, 1, 0)) == 0
    assert (frame(region="0.2x0.2x0.2") != plain).any(axis=2).mean() > 0.01
    bare, holding = (frame(region="0.1x0.1", instrument_length=length) for length in (0, 0.2))
    assert share_near(holding, yellow) > share_near(bare, yellow) + 1e-4


@pytest.mark.parametrize("backend", ["", "osmesa"])
def test_rendering_works_beside_torch_and_exits_cleanly(backend, opengl):
    script = (
        "import torch, gymnasium, reacher\n"
        "env = gymnasium.make_vec('reacher/Push-v0', 2, render_mode='rgb_array')\n"
        "env.reset(seed=0)\n"
        "first, second = env.render()\n"
        "print(first.std() > 10, (first != second).any())"
    )
    env = os.environ | {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": ""}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True True\n") and "Exception" not in done.stderr


def test_with_a_display_play_opens_the_viewer_and_exits_cleanly(needs):
    needs(shutil.which("xvfb-run"), "xvfb")
    short = ["--episodes=1", "--set=env.episode_steps=5"]
    subprocess.run(["xvfb-run", "-a", REACHER, "play", "scripted", *short], check=True)
    assert not list(Path().iterdir())


def test_without_opengl_play_names_the_package_and_all_else_works(monkeypatch):
    monkeypatch.setattr(scene, "backend_works", lambda backend: False)
    monkeypatch.setattr(scene, "_context_class", scene._context_class.__wrapped__)
    assert "libosmesa6" in cli("play", "scripted", code=1).stderr
    script = (
        "import sys; sys.modules.update(OpenGL=None, glfw=None)\n"
        "import reacher; print(reacher.evaluate(reacher.train('smoke'), episodes=2)[0].region)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.3x0.3\n"


@pytest.fixture
def browser(needs, tmp_path):
    needs(shutil.which("chromium") and shutil.which("chromedriver"), "chromium and chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "background-networking component-update sync gpu quic".split()  # noqa: SIM905
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'browser'}"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_report_opens_offline_and_a_name_stays_text(own_run, browser):
    Path("<b>x<").mkdir()
    run = own_run.rename("<b>x</b>")
    page = reacher.report(run, episodes=4)
    assert reacher.report(run, episodes=4) == page, "a report may replace an earlier one"
    assert (page.parent / "report-files/failure-map.pdf").read_bytes().startswith(b"%PDF")

    browser.get(Path(shutil.copy(page, "alone.html")).resolve().as_uri())
    ask = browser.execute_script
    assert ask("return document.querySelector('h1').innerText") == "<b>x</b>"
    assert ask("return document.querySelectorAll('b, script').length") == 0
    assert ask("return [...document.images].map(image => image.naturalWidth > 500)") == [True] * 3
    assert ask("return performance.getEntriesByType('resource').length") == 0
    text = ask("return document.body.innerText")
    assert "71.00" in text and "learning_rate: 0.003" in text


def test_a_push_report_uses_flat_regions():
    page = reacher.report(
        reacher.train("smoke", overrides=["env.task=push"]), episodes=1
    ).read_text()
    assert "goals in 0.6x1.1," in page and "Table I" not in page
