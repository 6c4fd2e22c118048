"""What a member sees of a case: embeddings, texture, shape, and their selection."""
