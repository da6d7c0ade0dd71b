"""Twin SVMs for two classes."""
