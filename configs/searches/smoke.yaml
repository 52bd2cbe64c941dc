# A few tiny trials that show that searches run.
config: smoke
ranges:
  agent.learning_rate: {low: 1e-4, high: 3e-2, log: true}
  agent.gamma: [0.8, 0.9]
seeds: 2
trials: 4
objective:
  regions: [0.3x0.3x0.3]
  episodes: 10
test:
  seeds: 2
  episodes: 20
