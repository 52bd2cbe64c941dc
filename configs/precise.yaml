# Reach to within 1 cm, in a 0.3 m cube above the table.
env:
  region: 0.3x0.3x0.3
  # The closed fingers keep the gripper above z = 0.416, so the cube starts at 0.42.
  centre: [1.342, 0.749, 0.57]
  tolerance: 0.01
agent:
  average_updates: 300
train:
  steps: 6000
