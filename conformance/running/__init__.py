"""Opens a target, puts cases to it, judges each step, and shrinks what fails."""
