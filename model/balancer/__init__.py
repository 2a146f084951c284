"""The model of any load balancer."""
