"""What is stored in files: values as JSON, traces, reports and known-failing lists."""
