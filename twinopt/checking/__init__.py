"""Whether a dual belongs to a primal, and if not, which part of it is at fault."""
