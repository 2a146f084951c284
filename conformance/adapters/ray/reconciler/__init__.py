"""Ray's autoscaler v2 with its KubeRay provider, between a fake API server and a fake GCS."""
