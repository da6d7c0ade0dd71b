"""Twin SVMs that find a sphere for each class."""
