"""Gives a task its Gymnasium id."""

import re

# The built-in tasks, with their episodes' lengths. Importing them would slow `import reacher`.
BUILT_IN = {"reach": 50, "handover": 50, "push": 50, "nurse": 80, "drive": 80, "errand": 1500}


def register_environment(task: str, episode_steps: int) -> None:
    """`two_posts` becomes reacher/TwoPosts-v0."""
    import gymnasium

    name = f"reacher/{re.sub('[-_]', '', task.title())}-v0"
    gymnasium.registry.pop(name, None)
    gymnasium.register(
        name,
        entry_point="reacher.envs:FetchEnv",
        vector_entry_point="reacher.envs:FetchVectorEnv",
        max_episode_steps=episode_steps,
        kwargs={"task": task},
    )


def register_built_in() -> None:
    for task, episode_steps in BUILT_IN.items():
        register_environment(task, episode_steps)
