# Push the object to the goal, on the stock FetchPush goals.
extends: handover
env:
  task: push
agent:
  her_goals: 2
  eventful_share: 0.25
  entropy_per_action: 0
  average_updates: 4000
train:
  steps: 36_000
