"""The laws, scope and proofs of any load balancer."""
