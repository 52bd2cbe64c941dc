# Pick the object up and bring it to the goal, on the stock FetchPickAndPlace goals.
env:
  task: handover
agent:
  hidden: [128, 128]
  learning_rate: 2e-3
  # With less, it minds a lost cube too little.
  gamma: 0.975
  tau: 0.1
  warmup_steps: 1600
  updates_per_step: 0.45
  initial_alpha: 0.05
  eventful_share: 0.3
  # More exploration than usual teaches grasps with a margin, which also hold at far goals.
  entropy_per_action: 0
  # The mean of the critics would rush the grasp, and now and then knock the cube off the table.
  critic_reduction: min
  average_updates: 2000
train:
  steps: 48_000
  simulations: 16
  log_every: 1600
