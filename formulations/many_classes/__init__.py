"""Twin SVMs that were made for many classes."""
