"""What pytest and the supervisor say to each other."""
