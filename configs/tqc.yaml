# TQC with HER and the fast recipe's features, in the 0.3 m cube.
extends: td3
agent:
  algorithm: tqc
train:
  steps: 2000
