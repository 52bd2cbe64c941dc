# Reach around the post of obstacle.py.
env:
  task: obstacle
  region: 0.5x0.6x0.1
  centre: [1.342, 0.749, 0.5]
  costs: {post_contact: 3}
agent:
  hidden: [128, 128]
  learning_rate: 2e-3
  batch_size: 256
  warmup_steps: 800
  average_updates: 1000
train:
  steps: 12_000
  simulations: 8
  log_every: 2000
