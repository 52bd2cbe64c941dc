"""Reach around a post: reacher --plugin obstacle.py train obstacle.yaml"""

import numpy as np
from pydantic import Field

from reacher.extend import Metric, Reach, Reading, capped, contact, length, register, turned

HALF_HEIGHT = 0.06
HEIGHT = 0.4 + HALF_HEIGHT  # It stands on the table.


@register
class Obstacle(Reach):
    name = "obstacle"
    readings = (
        *Reach.readings,
        Reading("post", 3, "position", lambda world: world.site("post").position),
    )
    facts = (*Reach.facts, contact("post_contact", "post"))
    metrics = (
        *Reach.metrics,
        Metric("touched_post", "share", lambda world: world.facts["post_contact"], "any"),
    )
    mirror_axes = "xy"

    class Settings(Reach.Settings):
        post_radius: float = Field(0.015, gt=0, le=0.03)
        """The post's radius in metres."""

    def scene(self, spec):
        import mujoco

        super().scene(spec)
        post = spec.worldbody.add_body(name="post", mocap=True, pos=[2, 0.75, HEIGHT])
        size = [self.env.post_radius, HALF_HEIGHT, 0]
        post.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=size, rgba=[0.8, 0.1, 0.1, 1])
        post.add_site(name="post")

    def draw(self, rng):
        episode = super().draw(rng)
        episode.placed["shift"] = rng.uniform(-0.04, 0.04, 3)
        return episode

    def reset(self, world):
        """The post stands near the straight way to the goal, or beside it if that is too short."""
        start, goals = np.array(self.start), world.goals
        middle, way = (start + goals) / 2, goals - start
        post = middle + [episode.placed["shift"] for episode in world.episodes]
        room = np.minimum(length((post - start)[:, :2]), length((post - goals)[:, :2]))
        left = turned(np.tile([0, 0.12, 0], (world.count, 1)), np.arctan2(way[:, 1], way[:, 0]))
        post = np.where(room[:, None] > 0.09, post, middle + left)
        post[:, 2] = HEIGHT
        world.batch.mocap_pos[:, world.model.body("post").mocapid[0]] = post

    def features(self, seen):
        to_post = seen["post"] - seen["gripper"]
        own = [2 * capped(to_post, 0.15), capped(to_post, 0.05)]
        return np.concatenate([super().features(seen), *own], axis=1)
