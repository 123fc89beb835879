"""The run's classifier, rebuilt from the file, chooses the next requests."""
