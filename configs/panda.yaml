# Reach in the 0.3 m cube with the Franka Panda.
env:
  robot: panda
  region: 0.3x0.3x0.3
