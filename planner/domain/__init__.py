"""The domain holds the frozen values, errors and protocols that every other package shares."""
