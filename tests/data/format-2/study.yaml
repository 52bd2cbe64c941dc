configs: [smoke, scripted]
seeds: 1
set: {agent.hidden: [4], env.costs.table_contact: 1}
evaluate: {episodes: 5}
