# Every algorithm with its shipped config, with the sparse and the dense reward.
set:
  env.region: 0.3x0.3x0.3
  train.eval_regions: [0.3x0.3x0.3]
  train.eval_episodes: 40
seeds: [400, 401, 402, 403, 404]
variants:
  - {name: sac, config: reach}
  - {name: td3, config: td3}
  - {name: ddpg, config: ddpg}
  - {name: tqc, config: tqc}
  - {name: ppo, config: ppo}
  - {name: trpo, config: trpo}
grid:
  env.reward: [sparse, dense]
evaluate:
  regions: [0.3x0.3x0.3, 0.3x0.3x0.6, 0.3x0.6x0.3, 0.6x0.6x0.6, 0.6x1.1x0.6]
  episodes: 100
