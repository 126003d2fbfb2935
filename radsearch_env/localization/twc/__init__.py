"""TWC Sigma: activation maps from positions and signal strengths, with no physical model."""
