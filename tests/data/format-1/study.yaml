configs: [smoke, scripted]
seeds: 1
set: {agent.hidden: [4]}
evaluate: {episodes: 5}
