"""What the supervisor does for one command: initialise, journal, guard, launch, and read the state."""
