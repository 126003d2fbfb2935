"""What the readings say about the source."""
