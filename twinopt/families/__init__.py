"""The built-in families, each written with what `Family` offers to anyone."""
