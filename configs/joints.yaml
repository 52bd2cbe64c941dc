# Reach in the 0.3 m cube with a velocity command for each of the seven joints.
env:
  region: 0.3x0.3x0.3
  control: joint
agent:
  mirror: false
  gamma: 0.95
  batch_size: 256
  warmup_steps: 800
  learning_rate: 2e-3
  # Wide exploration teaches it to hold a goal while the spare joints drift.
  entropy_per_action: 0.3
  average_updates: 1500
train:
  steps: 20_000
  simulations: 8
  log_every: 800
