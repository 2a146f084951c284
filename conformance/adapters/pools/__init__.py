"""Ready-made `Pool` classes. Each runs the real library on fake connections."""
