# The paper's question, of the real job: trained with a still hand over the flat square.
configs: [nurse, scripted]
set: {env.region: 0.3x0.3, env.hand_speed: 0}
seeds: [600, 601, 602, 603, 604]
evaluate:
  regions: [0.3x0.3x0.3, 0.3x0.3x0.6, 0.3x0.6x0.3, 0.6x0.6x0.6, 0.6x1.1x0.6]
  settings:
    still: {}
    0.1 m/s: {env.hand_speed: 0.1}
    0.2 m/s: {env.hand_speed: 0.2}
    0.4 m/s: {env.hand_speed: 0.4}
    1-step delay: {env.action_delay: 1}
    2 mm noise: {env.sensor_noise: 0.002}
  episodes: 60
  seed: 2027
