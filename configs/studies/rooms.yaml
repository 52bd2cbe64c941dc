# Trained in the default rooms, how does drive do in others?
configs: [drive, scripted]
seeds: [2000, 2001, 2002, 2003, 2004]
evaluate:
  settings:
    default: {}
    9x9: {env.room_size: 9x9, env.clutter: 9, env.staff: 4, env.episode_steps: 120}
    12x12: {env.room_size: 12x12, env.clutter: 16, env.staff: 8, env.episode_steps: 160}
    8 trolleys: {env.clutter: 8}
    12 trolleys: {env.clutter: 12}
    walking 0.5 m/s: {env.staff_speed: 0.5}
    walking 1 m/s: {env.staff_speed: 1}
    2 cm noise: {env.laser_noise: 0.02}
    10 cm noise: {env.laser_noise: 0.1}
  episodes: 150
  seed: 2027
