"""Steps a second of the grid environments, beside MiniGrid in the same run."""

import time

import gymnasium
import numpy as np

import radsearch_env  # noqa: F401

REPEATS = 5


def best_rate(run, steps):
    """The best of a few runs, after one that warms up."""
    run()
    seconds = []
    for _ in range(REPEATS):
        began = time.process_time()
        run()
        seconds.append(time.process_time() - began)
    return steps / min(seconds)


def single_rate(env_id, steps, **settings):
    env = gymnasium.make(env_id, **settings)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return best_rate(run, steps)


def vector_rate(env_id, count, steps, **settings):
    env = gymnasium.make_vec(env_id, count, **settings)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(steps, count))

    def run():
        for row in actions:
            env.step(row)

    return best_rate(run, steps * count)


def main():
    peer = single_rate("minigrid:MiniGrid-Empty-8x8-v0", 5_000)
    rates = {"MiniGrid-Empty-8x8": peer}
    for name in ("Grid-v0", "GridReach-v0"):
        rates[name] = single_rate(f"RadSearch/{name}", 50_000)
        rates[f"{name} ×256"] = vector_rate(f"RadSearch/{name}", 256, 2000)
    print("| Environment | Steps/s | Against MiniGrid |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / peer:.0f}× |")


if __name__ == "__main__":
    main()
