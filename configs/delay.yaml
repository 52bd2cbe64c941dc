# Reach under three steps of delay, in the 0.3 m cube, and end at rest.
env:
  region: 0.3x0.3x0.3
  action_delay: 3
  costs: {action_change: 3}
agent:
  average_updates: 500
train:
  steps: 8000
