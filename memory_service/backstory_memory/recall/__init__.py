"""Gets a current index for a read, by the fast or the slow path, inside its deadline."""
