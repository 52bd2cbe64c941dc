# What causes the paper's drop? Its recipe, with one thing changed at a time.
configs: [paper]
seeds: [200, 201, 202, 203, 204, 205, 206, 207]
variants:
  - name: paper
  - name: scaled features
    set: {agent.features: scaled}
  - name: relative features
    set: {agent.features: relative}
  - name: relative and mirrored
    set: {agent.features: relative, agent.mirror: true}
  - name: square at z = 0.685
    set: {env.centre: [1.342, 0.749, 0.685]}  # The middle of the tall boxes.
  - name: trained in the cube
    set: {env.region: 0.3x0.3x0.3}
  - name: trained in the largest box
    set: {env.region: 0.6x1.1x0.6}
  - name: no HER
    set: {agent.her: false}
evaluate:
  regions: [0.3x0.3x0.3, 0.3x0.3x0.6, 0.6x1.1x0.6]
  episodes: 300
  until_hit: true
