"""The versioned documents that every renderer reads."""
