"""The pipe environment: one detector on a robot, surveying shielded pipework."""
