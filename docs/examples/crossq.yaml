# CrossQ with HER and the fast recipe's features, in the 0.3 m cube.
env:
  region: 0.3x0.3x0.3
agent:
  algorithm: crossq
train:
  steps: 2400
