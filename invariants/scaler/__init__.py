"""The laws, scope and proofs of any autoscaler."""
