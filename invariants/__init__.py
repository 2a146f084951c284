"""Laws, exhaustive search and proofs."""
