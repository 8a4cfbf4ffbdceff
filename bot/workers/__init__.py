"""Several processes on one PostgreSQL. Each owns partitions of the spaces, and runs a core for each."""
