# Push the object to the goal, on the stock FetchPush goals.
extends: handover
env:
  task: push
train:
  steps: 48_000
