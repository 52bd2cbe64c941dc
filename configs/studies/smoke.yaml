# Two tiny cells that show that sweeps run.
configs: [smoke]
seeds: [0, 1]
evaluate:
  regions: [0.3x0.3x0.3, 0.6x1.1x0.6]
  episodes: 20
