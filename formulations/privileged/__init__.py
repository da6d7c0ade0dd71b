"""SVMs with privileged information."""
