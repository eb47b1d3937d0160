"""Makes the packages in dist/."""
