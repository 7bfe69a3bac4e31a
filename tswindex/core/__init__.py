"""What is behind an index: its state and segments, and how they are changed, queried and saved."""
