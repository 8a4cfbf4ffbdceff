"""Who is served, and how much."""
