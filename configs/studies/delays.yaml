# What mends a delay: the last actions as inputs, and a cost on changing them.
configs: [delay]
seeds: [500, 501, 502, 503, 504]
variants:
  - {name: no history, set: {agent.history: 0, env.costs.action_change: 0}}
  - {name: history, set: {env.costs.action_change: 0}}
  - {name: history and cost}
  - {name: scripted, config: scripted}
grid:
  env.action_delay: [1, 3, 5]
evaluate:
  episodes: 300
