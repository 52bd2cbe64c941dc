# The fast recipe on the paper's flat square: every reachable goal, in seconds.
# The recipe itself is the default of each key; `reacher config reach` prints them.
env:
  region: 0.3x0.3
