# Monte Carlo control on a table, in the 0.3 m cube.
env:
  region: 0.3x0.3x0.3
agent:
  algorithm: monte-carlo
  step_size: 0.005  # Whole returns are noisier than one step's, so it averages over more.
train:
  steps: 80_000
  simulations: 16
  log_every: 3200
