# A tiny budget that shows that everything runs. It learns little.
extends: reach
agent:
  hidden: [16, 16]
  batch_size: 32
  warmup_steps: 100
train:
  steps: 200
  simulations: 2
  log_every: 100
