"""The laws, scope and proofs of the pool."""
