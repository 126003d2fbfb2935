"""What an agent and a stopping rule must offer. Both see observations, and never the truth."""

from typing import Any, NamedTuple, Protocol


class Agent(Protocol):
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """Return an action for each of a batch of observations, and the state to pass next."""


class Verdict(NamedTuple):
    """What a rule would report if the search ended now."""

    score: float
    """How ready the rule is to stop; often a probability."""
    cell: tuple[int, int] | None
    """Where the source is, as `(x, y)`, or None if the area is clear."""


class StoppingRule(Protocol):
    """Ends an episode once its score reaches `threshold`. Each episode gets a deep copy.

    Optional attributes: `thresholds`, for `radsearch stopping` to sweep; `tolerance_m`, how far off
    its cell may be and still count as right; and `states_confidence`, if scores are probabilities.
    """

    threshold: float

    def update(self, observation: Any) -> Verdict:
        """Take in one episode's next observation, beginning with the one from its reset."""
