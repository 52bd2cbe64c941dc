"""A task from scratch, whose goal circles and has a heading, on its own robot and control."""

import numpy as np

from reacher.extend import (
    Control,
    Episode,
    Fetch,
    Metric,
    Reading,
    Region,
    Task,
    capped,
    register,
    wrapped,
)

RADIUS, RADIANS_A_STEP = 0.05, 0.05


@register
class Moon(Fetch):
    name = "moon"

    class Settings(Fetch.Settings):
        gravity: list[float] = [0, 0, -1.6]  # noqa: RUF012

    def spec(self, stance):
        spec = super().spec(stance)
        spec.option.gravity = self.env.gravity
        return spec


@register
class Pointer(Control):
    """Moves the hand, and turns a pointer that is only a number."""

    name = "pointer"
    size = 4
    drags_hand = True

    class Settings(Control.Settings):
        stride: float = 0.03

    def apply(self, world, actions):
        world.drag_hand(self.env.stride * actions[:, :3])
        world.state = world.state + 0.3 * actions[:, 3:]

    def towards(self, move):
        return np.clip(move / self.env.stride, -1, 1)


@register
class Orbit(Task):
    name = "orbit"
    readings = (Reading("hand", 4, "pose", lambda w: np.hstack([w.tip.position, w.state])),)
    achiever = "hand"
    heading_tolerance = 0.2
    metrics = (Metric("turned", "rad", lambda world: abs(world.state[:, 0]), "end"),)
    start = origin = (1.342, 0.749, 0.535)
    stock_region = Region(0.2, 0.2, 0.1)
    box_floor = flat_height = 0.5

    class Settings(Task.Settings):
        control: str = "pointer"
        episode_steps: int = 30

    def draw(self, rng):
        centre, heading = self.box.sample(rng), rng.uniform(1, 2)
        angles = RADIANS_A_STEP * np.arange(self.env.episode_steps + 1)
        circle = RADIUS * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        path = np.column_stack([centre + circle, heading + 0 * angles])
        return Episode(rng, path[0], path=path)

    def reset(self, world):
        world.state = np.zeros((world.count, 1))

    def features(self, seen):
        offset = seen["desired_goal"] - seen["hand"]
        return np.hstack([capped(offset[:, :3], 0.1), wrapped(offset[:, 3:])])

    def scripted(self, seen):
        return self.steer((seen["desired_goal"] - seen["hand"]) * [1, 1, 1, 0.1])
