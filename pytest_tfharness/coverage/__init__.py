"""Which blocks of a configuration the tests exercised. Only the engine's output and the relay's calls say so."""
