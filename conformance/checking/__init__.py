"""`schedref check`: scenarios and generated cases, put to a target."""
