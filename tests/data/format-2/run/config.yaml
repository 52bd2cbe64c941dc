seed: 0
env:
  locked_joints: []
  task: reach
  robot: fetch
  control: cartesian
  region: 0.3x0.3
  anchor: rising
  centre: null
  tolerance: 0.05
  episode_steps: 50
  reward: sparse
  costs: {action_change: 0.5}
  start_region: null
  sensor_noise: 0.0
  action_delay: 1
  mass_scale: [1.0, 1.0]
  friction_scale: [1.0, 1.0]
  damping_scale: [1.0, 1.0]
  instrument_length: 0.0
  instrument_angle: 0.0
agent:
  algorithm: sac
  features: relative
  history: 1
  skip_blocked_fingers: true
  gamma: 0.9
  hidden: [24, 24]
  learning_rate: 0.003
  batch_size: 128
  her: true
  her_goals: 4
  mirror: true
  replay_unfinished: true
  eventful_share: 0.0
  demonstrations: 2
  buffer_size: 1000000
  warmup_steps: 200
  updates_per_step: 0.5
  tau: 0.05
  initial_alpha: 0.1
  entropy_per_action: -1.0
  entropy_in_target: false
  clip_target: true
  critic_reduction: min
  average_updates: 1
train:
  steps: 1000
  simulations: 4
  device: cpu
  learner_threads: 1
  log_every: 200
  eval_regions: []
  eval_episodes: 50
  checkpoint_seconds: 10.0
  tensorboard: false
