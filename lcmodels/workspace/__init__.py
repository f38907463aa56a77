"""The user's directory: data files, models, strategies, mappings, jobs and the cache."""
