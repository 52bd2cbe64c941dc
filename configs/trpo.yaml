# TRPO with the fast recipe's features, in the 0.3 m cube. On-policy, so no HER and no mirroring.
extends: ppo
agent:
  algorithm: trpo
  learning_rate: 3e-3
