# Every algorithm with its shipped config, trained in the cube and on the flat square.
set:
  train.eval_regions: [0.3x0.3x0.3]
  train.eval_episodes: 20
seeds: [410, 411, 412, 413, 414]
variants:  # Each is checked about as finely as it learns.
  - {name: sac, config: reach, set: {train.log_every: 20}}
  - {name: td3, config: td3, set: {train.log_every: 60}}
  - {name: ddpg, config: ddpg, set: {train.log_every: 60}}
  - {name: tqc, config: tqc, set: {train.log_every: 40}}
  - {name: ppo, config: ppo, set: {train.log_every: 800}}
  - {name: dense ppo, config: ppo, set: {train.log_every: 800, env.reward: dense}}
  - {name: trpo, config: trpo, set: {train.log_every: 800}}
  - {name: dqn, config: dqn, set: {train.log_every: 100}}
  - {name: value iteration, config: value-iteration}
  - {name: policy iteration, config: policy-iteration}
  - {name: monte carlo, config: monte-carlo}
  - {name: sarsa, config: sarsa}
  - {name: q-learning, config: q-learning}
  - {name: scripted, config: scripted}
grid:
  env.region: [0.3x0.3x0.3, 0.3x0.3]
evaluate:
  regions: [0.3x0.3x0.3, 0.6x1.1x0.6]
  settings:
    5 cm: {}
    1 cm: {env.tolerance: 0.01}
  episodes: 100
  seed: 2034
