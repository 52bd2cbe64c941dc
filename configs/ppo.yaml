# PPO with the fast recipe's features, in the 0.3 m cube. On-policy, so no HER and no mirroring.
env:
  region: 0.3x0.3x0.3
agent:
  algorithm: ppo
  learning_rate: 2e-3
  batch_size: 200
  rollout_steps: 800
train:
  steps: 32_000
  simulations: 16
  log_every: 1600
