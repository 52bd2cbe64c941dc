"""Reach around a post: reacher --plugin obstacle.py train obstacle.yaml"""

import numpy as np
from pydantic import Field

from reacher.extend import Metric, Reach, Reading, capped, contact, length, register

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
        """The post stands near the straight way to the goal, and clear of both its ends."""
        start = np.array(self.start)
        for _ in range(1000):
            episode = super().draw(rng)
            post = (start + episode.goal) / 2 + rng.uniform(-0.04, 0.04, 3)
            if min(length((post - end)[:2]) for end in (start, episode.goal)) > 0.09:
                episode.placed["post"] = [*post[:2], HEIGHT]
                return episode
        raise self.refuse("env.region", "it leaves no room for the post; make it wider")

    def reset(self, world):
        post = world.model.body("post").mocapid[0]
        world.batch.mocap_pos[:, post] = [episode.placed["post"] for episode in world.episodes]

    def features(self, seen):
        to_post = seen["post"] - seen["gripper"]
        own = [2 * capped(to_post, 0.15), capped(to_post, 0.05)]
        return np.concatenate([super().features(seen), *own], axis=1)
