"""Ray's autoscalers with their KubeRay providers, between a fake API server and a fake GCS."""
