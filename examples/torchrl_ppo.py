"""TorchRL's PPO on the native vector environment. Run with `make examples`. Argument: steps."""

import sys

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
torch.set_num_threads(1)
torch.manual_seed(0)

envs = gymnasium.make_vec(
    "radsearch_env:RadSearch/GridReach-v0", 64, observation="egocentric", autoreset_mode="SameStep"
)
env = GymWrapper(envs, categorical_action_encoding=True)
env.set_seed(0)
inputs = envs.single_observation_space.shape[0]

actor = ProbabilisticActor(
    TensorDictModule(MLP(inputs, 4, num_cells=[64, 64]), ["observation"], ["logits"]),
    in_keys=["logits"],
    distribution_class=torch.distributions.Categorical,
    default_interaction_type=ExplorationType.RANDOM,
    return_log_prob=True,
)
critic = ValueOperator(MLP(inputs, 1, num_cells=[64, 64]))
advantage, loss = GAE(gamma=0.7, lmbda=0.9, value_network=critic), ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(loss.parameters(), 3e-3)

for _ in range(max(steps // (64 * 50), 1)):
    with torch.no_grad():
        batch = advantage(env.rollout(50, actor, break_when_any_done=False)).reshape(-1)
    for rows in torch.randperm(4 * len(batch)).chunk(16):
        parts = loss(batch[rows % len(batch)])
        optimizer.zero_grad()
        (parts["loss_objective"] + parts["loss_critic"] + parts["loss_entropy"]).backward()
        optimizer.step()
print(f"one arrival every {len(batch) / batch['next', 'terminated'].sum():.1f} moves")
