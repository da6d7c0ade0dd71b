"""Run the independent calls of an experiment in parallel, and store them so that it resumes."""
