# The paper's recipe and the fast one in the paper's five boxes, rising and centred.
configs: [paper, reach, scripted]
seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]
evaluate:
  regions: [0.3x0.3x0.3, 0.3x0.3x0.6, 0.3x0.6x0.3, 0.6x0.6x0.6, 0.6x1.1x0.6]
  anchors: [rising, centred]
  episodes: 400
  until_hit: true
