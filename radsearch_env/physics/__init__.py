"""How radiation travels and is counted."""
