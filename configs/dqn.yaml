# DQN with HER and the fast recipe's features, on the tables' 27 moves, in the 0.3 m cube.
env:
  region: 0.3x0.3x0.3
agent:
  algorithm: dqn
  gamma: 0.8
  tau: 0.2
train:
  steps: 3000
