# Value iteration on a model that is counted from experience, in the 0.3 m cube.
env:
  region: 0.3x0.3x0.3
agent:
  algorithm: value-iteration
train:
  steps: 48_000
  simulations: 16
  log_every: 1600
