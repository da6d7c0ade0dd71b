"""Twin SVMs that find an axis for each class."""
