"""From users' files to cases, and from cases to a model's inputs."""
