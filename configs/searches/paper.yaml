# How far does tuning alone mend the paper's drop? Raw coordinates, flat goals, 20,000 steps.
config: paper
ranges:
  agent.learning_rate: {low: 5e-4, high: 3e-3, log: true}
  agent.gamma: {low: 0.85, high: 0.99}
  agent.tau: {low: 0.002, high: 0.02, log: true}
  agent.initial_alpha: {low: 0.3, high: 3, log: true}
  agent.entropy_per_action: {low: -2, high: 0.5}
  agent.her_goals: {low: 1, high: 8, log: true}
  agent.warmup_steps: {low: 500, high: 3000, log: true}
seeds: 3
trials: 30
objective:
  regions: [0.6x1.1x0.6]
  measure: hit
  episodes: 200
test:
  seeds: [3010, 3011, 3012, 3013, 3014, 3015, 3016, 3017]
  seed: 2033
  episodes: 500
