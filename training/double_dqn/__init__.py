"""Double DQN for the grid: its settings, replay, losses and loop."""
