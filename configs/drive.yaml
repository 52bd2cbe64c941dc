# Drive across an operating room by the laser alone, and stop at the goal.
env:
  task: drive
agent:
  hidden: [128, 128]
  batch_size: 256
  initial_alpha: 0.05
  critic_reduction: mean
  # They show it long ways round, which exploring seldom finds.
  demonstrations: 320
  warmup_steps: 6400
  learning_rate: 1e-3
  gamma: 0.95
  updates_per_step: 0.25
  her_goals: 2
  eventful_share: 0
  entropy_per_action: -1
  average_updates: 4000
train:
  simulations: 16
  steps: 179_200
  log_every: 5120
