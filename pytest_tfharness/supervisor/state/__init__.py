"""Where a state lives: in a file, on our own HTTP server, or in a real backend."""
