# Reach as a real arm could: by its motors, within their speeds, at 0.25 m/s, off the table.
env:
  region: 0.3x0.3x0.3
  control: ik
  max_speed: 0.25
  episode_steps: 150
  costs: {table_contact: 3, action_change: 3, movement: 0.5}
agent:
  gamma: 0.95
  warmup_steps: 1200
  average_updates: 1500
train:
  steps: 38_400
  simulations: 16
  log_every: 2400
