"""Makes the tables in src/deploy/targets, and compares them with the real things."""
