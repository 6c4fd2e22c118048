"""One module for each DVC stage, with a `run(root)` that reads and writes the study's files."""
