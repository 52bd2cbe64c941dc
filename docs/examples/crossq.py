"""sb3-contrib's CrossQ as an agent: reacher --plugin crossq.py train crossq.yaml"""

from pydantic import Field

from reacher.extend import OffPolicyAgent, register


@register
class CrossQAgent(OffPolicyAgent):
    name = "crossq"

    class Settings(OffPolicyAgent.Settings):
        policy_delay: int = Field(3, ge=1)
        """Updates of the critics for each of the actor."""

    def algorithm(self):
        from sb3_contrib import CrossQ

        return CrossQ

    def arguments(self):
        own = {"policy_delay": self.settings.policy_delay, "ent_coef": "auto_0.1"}
        return super().arguments() | own
