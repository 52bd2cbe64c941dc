# How far does tuning alone mend the paper's drop? Raw coordinates, flat goals, 20,000 steps.
config: paper
ranges:
  agent.learning_rate: {low: 3e-4, high: 5e-3, log: true}
  agent.gamma: {low: 0.85, high: 0.99}
  agent.tau: {low: 0.002, high: 0.05, log: true}
  agent.initial_alpha: {low: 0.1, high: 10, log: true}
  agent.entropy_per_action: {low: -2, high: 0.5}
  agent.her_goals: {low: 1, high: 16, log: true}
  agent.warmup_steps: {low: 500, high: 8000, log: true}
seeds: 3
trials: 36
objective:
  regions: [0.6x1.1x0.6]
  measure: hit
  episodes: 200
test:
  seeds: [3000, 3001, 3002, 3003, 3004, 3005, 3006, 3007]
  seed: 2032
  episodes: 500
