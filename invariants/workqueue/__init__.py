"""The laws, scope and proofs of any queue."""
