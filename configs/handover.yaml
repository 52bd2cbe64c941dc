# Pick the object up and bring it to the goal, on the stock FetchPickAndPlace goals.
env:
  task: handover
agent:
  hidden: [128, 128]
  learning_rate: 2e-3
  gamma: 0.97
  batch_size: 256
  warmup_steps: 3200
  updates_per_step: 0.33
  initial_alpha: 0.05
  eventful_share: 0.5
  # More exploration than usual teaches grasps with a margin, which also hold at far goals.
  entropy_per_action: 0
  critic_reduction: mean
  average_updates: 1500
train:
  steps: 64_000
  simulations: 16
  log_every: 1600
