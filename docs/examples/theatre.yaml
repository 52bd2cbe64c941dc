# Metres from one corner of the room, and degrees from the x axis towards the y axis.
size: 7.5x6
furniture:
  - {name: operating table, at: [3.6, 3.9], size: 2.1x0.7}
  - {name: anaesthesia machine, at: [5.6, 4.4], size: 0.7x0.7, height: 1.4}
  - {name: cupboards, at: [0.3, 4.2], size: 3.6x0.6, heading: 90, height: 2}
  - {name: back table, at: [2.0, 1.9], size: 1.2x0.6, heading: 70}
  - {name: drip stand, at: [4.7, 4.9], size: 0.4, height: 1.9}
  - {name: shelf, at: [3.5, 5.85], size: 2x0.3, underside: 1.1, height: 1.2}
staff:
  - {name: anaesthetist, at: [5.2, 3.6]}
  - {name: circulator, at: [1.3, 5.2], to: [1.3, 3.2]}
start: {at: [0.7, 0.7], heading: 0}
goals:
  - {name: door, at: [6.9, 2.8], heading: 0}
  - {name: far side, at: [3.2, 5.0], heading: -90}
tray: {at: [6.6, 1.0], heading: 160}
surgeon: {at: [3.6, 3.25], heading: -90}
