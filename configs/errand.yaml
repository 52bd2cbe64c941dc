# Drive to the tray, pick the requested instrument, carry it to the surgeon, and hand it over.
env:
  task: errand
agent:
  algorithm: skills
train:
  # Those of nurse and drive together.
  steps: 279_040
