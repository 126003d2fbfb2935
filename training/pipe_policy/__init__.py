"""Training the pipe policy: imitation of the planner, then MaskablePPO."""
