"""Search a floor plan of your own."""

import gymnasium

from agents.catalog import load_agent
from radsearch_env import evaluate

OFFICES = """
    ....#.....#.....
    ....#.....#.....
    ....#.....#.....
    ##.####.####.###
    ................
    #####.#####.####
    ........#.......
    ........#.......
"""

agent = load_agent("bayes")
env = gymnasium.make("RadSearch/Grid-v0", floor_plan=OFFICES, render_mode="ansi")
observation, info = env.reset(seed=0, options={"start": (0, 3), "source": (13.2, 6.1)})
terminated = truncated = False
while not (terminated or truncated):
    action, _ = agent.predict(observation)
    observation, reward, terminated, truncated, info = env.step(action)
print(env.render())

report = evaluate(agent, episodes=30, settings={"floor_plan": OFFICES})
print(f"success {report.success_rate:.1%} in {report.moves_mean:.1f} moves")
