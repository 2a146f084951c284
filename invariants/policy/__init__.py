"""The laws, scope and proofs of the policy file."""
