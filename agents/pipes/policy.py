"""The trained policy. One small network scores every site, so any scene and any number will do."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from agents.pipes.base import Memo, PipeAgent
from agents.pipes.features import (
    BUDGET_OVER_SITES,
    FEATURES,
    IS_MEASURED,
    TRAVEL_TIME,
    SiteFeatures,
    site_features,
    typical_risk,
)
from agents.trained import TrainedAgent
from radsearch_env._plumbing.arrays import Indices
from radsearch_env.pipes.observation import Rows

_MASKED_SCORE = -1e4
_MASKED_FEATURE = -3
"""Stands in for a measured site's features when taking each feature's maximum over the sites."""
# The stop head's output is scaled and shifted, so that an untrained network seldom stops.
_STOP_LOGIT_SCALE = 4
_STOP_LOGIT_OFFSET = -4
# Once the risk has settled, this slight chance of stopping is enough, after this many readings.
_INCLINED_TO_STOP, _READINGS_TO_SETTLE = 0.007, 64
_BUDGET_SHARES, _RELIEF_SHARES = (0.28, 0.4, 1.0), (1.0, 0.0, -0.4)
"""How much of the travel relief applies, by the budget as a share of the sites."""


@dataclass(frozen=True)
class Architecture:
    """The last two steer the agent's choices, and leave the network as it is."""

    width: int
    travel_relief: float = 0.0
    """Under a tight budget readings run out before time matters, so a site's score gains this much
    for each unit of the logarithm of its travel time. With an ample budget it loses instead."""
    settled_risk: float = 0.0
    """Below this `typical_risk`, the agent stops sooner than its network would."""

    def build(self) -> "SiteNetwork":
        return SiteNetwork(self)


class SiteNetwork(nn.Module):
    """Each site is scored from its own features and from a summary of all sites."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.encode = nn.Sequential(nn.Linear(FEATURES, width), nn.ReLU())
        self.own, self.context = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1)
        self.stop, self.value = (
            nn.Sequential(nn.Linear(width + FEATURES, width), nn.Tanh(), nn.Linear(width, 1))
            for _ in range(2)
        )

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """From (batch, sites, features): each action's log probability, and the state's value."""
        encoded = self.encode(features)
        summary = encoded.mean(dim=1)
        scores = self.score((self.own(encoded) + self.context(summary)[:, None]).relu())[..., 0]
        is_measured = features[..., IS_MEASURED] > 0
        sites = scores.masked_fill(is_measured, _MASKED_SCORE).log_softmax(dim=1)
        best_left = features.masked_fill(is_measured[..., None], _MASKED_FEATURE).amax(dim=1)
        # Stopping has a head of its own, so that its chance doesn't depend on how many sites vie.
        overview = torch.cat([summary.detach(), best_left], dim=1)
        stop = _STOP_LOGIT_SCALE * self.stop(overview) + _STOP_LOGIT_OFFSET
        go, halt = nn.functional.logsigmoid(-stop), nn.functional.logsigmoid(stop)
        return torch.cat([sites + go, halt], dim=1), self.value(overview)


class PolicyAgent(TrainedAgent, PipeAgent):
    """It takes the likeliest site, until stopping is likelier or the risk has settled.

    With `settled_risk` set to 0, only the network stops it.
    """

    architecture_type = Architecture

    def __init__(self, network: SiteNetwork) -> None:
        super().__init__(network)
        self.settled_risk = network.architecture.settled_risk
        self._scenes: Memo[SiteFeatures] = Memo()

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"settled_risk": self.settled_risk}

    def choose_among(self, rows: Rows, sites: Indices, may_stop: bool) -> int:
        features = site_features(rows, self._scenes)
        with torch.no_grad():
            batch = torch.as_tensor(features[None], device=self.network.score.weight.device)
            log_chances = self.network(batch)[0][0].cpu().numpy()
        readings = np.count_nonzero(features[:, IS_MEASURED])
        is_settled = readings >= _READINGS_TO_SETTLE and typical_risk(features) < self.settled_risk
        enough = _INCLINED_TO_STOP if is_settled else 0.5
        if may_stop and readings and math.exp(log_chances[-1]) > enough:
            return len(rows)
        relief = np.interp(features[0, BUDGET_OVER_SITES], _BUDGET_SHARES, _RELIEF_SHARES)
        relief *= self.network.architecture.travel_relief
        return int(sites[(log_chances[sites] + relief * features[sites, TRAVEL_TIME]).argmax()])
