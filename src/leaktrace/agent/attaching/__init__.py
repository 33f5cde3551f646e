"""Two scripts by which `leaktrace attach` reaches a running interpreter. Neither is imported."""
