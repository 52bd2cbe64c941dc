"""All that a plug-in needs: subclass a part or declare a metric, and pass it to `register`."""

from reacher.agents.agent import Agent
from reacher.agents.sb3 import OffPolicyAgent, OnPolicyAgent
from reacher.config.values import AnyCase, Number, Whole
from reacher.parts import register
from reacher.region import Box, Region
from reacher.robots.controls import Cartesian
from reacher.robots.fetch import Fetch
from reacher.sim.facts import Fact, add_contact_sensor, contact
from reacher.sim.geometry import capped, length, turned, turned_quaternion, wrapped
from reacher.sim.layout import Reading, Value
from reacher.sim.metric import Grouping, Metric
from reacher.sim.robot import Chassis, Control, Robot, Stance
from reacher.sim.sketch import Sketch
from reacher.sim.task import STEP_SECONDS, Episode, Skill, Task, View
from reacher.tasks.handover import Handover
from reacher.tasks.push import Push
from reacher.tasks.reach import Reach

__all__ = [
    "STEP_SECONDS",
    "Agent",
    "AnyCase",
    "Box",
    "Cartesian",
    "Chassis",
    "Control",
    "Episode",
    "Fact",
    "Fetch",
    "Grouping",
    "Handover",
    "Metric",
    "Number",
    "OffPolicyAgent",
    "OnPolicyAgent",
    "Push",
    "Reach",
    "Reading",
    "Region",
    "Robot",
    "Sketch",
    "Skill",
    "Stance",
    "Task",
    "Value",
    "View",
    "Whole",
    "add_contact_sensor",
    "capped",
    "contact",
    "length",
    "register",
    "turned",
    "turned_quaternion",
    "wrapped",
]
