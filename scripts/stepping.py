"""Prints the seconds that one step of a Gymnasium environment takes.

Usage: stepping.py ID [COUNT] [KEY=VALUE]... [PLUGIN.py]

It runs in our environment and in the peers'. With COUNT it steps a vector, and counts each member.
"""

import runpy
import sys
import time

import gymnasium
import numpy as np

name, count = sys.argv[1], next((int(each) for each in sys.argv[2:] if each.isdigit()), 0)
settings = dict(each.split("=") for each in sys.argv[2:] if "=" in each)
for plugin in (each for each in sys.argv[2:] if each.endswith(".py")):
    runpy.run_path(plugin)
env = gymnasium.make_vec(name, count, **settings) if count else gymnasium.make(name, **settings)
episodes = max(1, 40 // max(count, 1))
actions = np.random.default_rng(0).uniform(-1, 1, (episodes, 50, *env.action_space.shape))
timings = []
for _ in range(5 if count < 100 else 3):
    started = time.perf_counter()
    for seed, episode in enumerate(actions.astype(np.float32)):
        env.reset(seed=seed)
        for action in episode:
            env.step(action)
    timings.append(time.perf_counter() - started)
print(np.median(timings) / (episodes * 50 * max(count, 1)))
