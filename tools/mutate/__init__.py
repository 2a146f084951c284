"""Changes code in small wrong ways, in memory, to see whether its checks notice."""
