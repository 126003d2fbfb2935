"""RLlib's PPO on the egocentric observation. Run with `make examples`. Argument: steps."""

import sys

from ray.rllib.algorithms.ppo import PPOConfig

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000

# The prefix makes each of Ray's workers import the package that registers the id.
algorithm = (
    PPOConfig()
    .environment("radsearch_env:RadSearch/GridReach-v0", env_config={"observation": "egocentric"})
    .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
    .training(
        gamma=0.7, lr=1e-3, train_batch_size_per_learner=4000, minibatch_size=500, num_epochs=4
    )
    .debugging(seed=0)
    .build_algo()
)
for _ in range(max(steps // 4000, 1)):
    episodes = algorithm.train()["env_runners"]
print(f"arrives in {episodes['episode_len_mean']:.1f} moves")
algorithm.stop()
