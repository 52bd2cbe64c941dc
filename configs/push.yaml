# Push the object to the goal, on the stock FetchPush goals.
extends: handover
env:
  task: push
agent:
  updates_per_step: 0.6
  her_goals: 2
  eventful_share: 0.25
  average_updates: 4000
train:
  steps: 36_000
