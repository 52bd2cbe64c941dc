# Pass the requested instrument from the tray into the surgeon's moving hand.
env:
  task: nurse
agent:
  hidden: [128, 128]
  batch_size: 256
  gamma: 0.97
  updates_per_step: 0.33
  initial_alpha: 0.05
  # Without them, the cost of disturbing a neighbour stops it exploring the tray.
  demonstrations: 128
  warmup_steps: 5120
  eventful_share: 0.25
  her_goals: 2
  learning_rate: 1e-3
  entropy_per_action: -0.5
  # With the mean, the policy at times unlearns the grasp.
  critic_reduction: min
  average_updates: 5000
train:
  simulations: 16
  steps: 99_840
  log_every: 5120
