# The paper's recipe on the flat square (its experiment B), with nothing of the fast recipe.
env:
  region: 0.3x0.3
agent:
  features: raw
  skip_blocked_fingers: false
  hidden: [64, 64]
  learning_rate: 1e-3
  gamma: 0.95
  batch_size: 256
  her: true
  her_goals: 4
  mirror: false
  replay_unfinished: false
  eventful_share: 0
  buffer_size: 1e6
  warmup_steps: 1000
  updates_per_step: 1
  tau: 0.005
  initial_alpha: 1
  entropy_per_action: -1
  entropy_in_target: true
  clip_target: false
  critic_reduction: min
  average_updates: 1
train:
  steps: 20_000
  simulations: 1
  log_every: 500
