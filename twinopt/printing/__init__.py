"""Problems and their derivations as LaTeX."""
