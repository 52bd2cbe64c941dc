# Each unstated constraint: met only at test time, and then trained with.
configs: [reach]
set:
  agent.mirror: false  # Several constraints break the symmetry, so no cell uses it.
  env.region: 0.3x0.3x0.3
  train.steps: 4000
seeds: [300, 301, 302, 303, 304]
variants:
  - name: defaults
    test_settings:
      as trained: {}
      1 cm tolerance: &tolerance {env.tolerance: 0.01}
      locked rolls: &rolls {env.locked_joints: [upperarm_roll, forearm_roll, wrist_roll]}
      locked elbow: &elbow {env.locked_joints: [elbow_flex]}
      instrument: &instrument {env.instrument_length: 0.15, env.instrument_angle: 45}
      random start: &start {env.start_region: 0.3x0.3x0.3}
      2 cm noise: &noise {env.sensor_noise: 0.02}
      3-step delay: &delay {env.action_delay: 3}
      dynamics: &dynamics
        {env.mass_scale: [0.5, 2], env.friction_scale: [0.5, 2], env.damping_scale: [0.5, 2]}
      six-axis arm: &six {env.robot: ../robots/six-axis.yaml}
      Panda: &panda {env.robot: panda}
      ik: &ik {env.control: ik}
  - {name: with 1 cm tolerance, set: *tolerance, test_settings: {1 cm tolerance: {}}}
  - {name: with locked rolls, set: *rolls, test_settings: {locked rolls: {}}}
  - {name: with locked elbow, set: *elbow, test_settings: {locked elbow: {}}}
  - {name: with instrument, set: *instrument, test_settings: {instrument: {}}}
  - {name: with random start, set: *start, test_settings: {random start: {}}}
  - {name: with 2 cm noise, set: *noise, test_settings: {2 cm noise: {}}}
  - {name: with 3-step delay, set: *delay, test_settings: {3-step delay: {}}}
  - name: with that delay, no history
    set: {<<: *delay, agent.history: 0}
    test_settings: {3-step delay: {}}
  - {name: with dynamics, set: *dynamics, test_settings: {dynamics: {}}}
  - {name: with six-axis arm, set: *six, test_settings: {six-axis arm: {}}}
  - {name: with Panda, set: *panda, test_settings: {Panda: {}}}
  - {name: with ik, set: *ik, test_settings: {ik: {}}}
  - {name: with dense reward, set: {env.reward: dense}, test_settings: {as trained: {}}}
  - {name: with joint control, set: {env.control: joint}, test_settings: {as trained: {}}}
evaluate:
  regions: [0.3x0.3x0.3]
  episodes: 200
  seed: 2027
