# handover in about a quarter of the steps, by beginning with 32 scripted demonstrations.
extends: handover
agent:
  demonstrations: 32
  gamma: 0.95
  warmup_steps: 800
  updates_per_step: 0.75
  eventful_share: 0.5
  average_updates: 1000
train:
  steps: 12_800
  log_every: 800
