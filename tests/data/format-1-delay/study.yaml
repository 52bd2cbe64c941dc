configs: smoke
seeds: 1
set: {agent.hidden: [4], env.action_delay: 1}
evaluate: {episodes: 5}
