# The paper's recipe in the 0.3 m cube (its experiment A).
extends: paper
env:
  region: 0.3x0.3x0.3
