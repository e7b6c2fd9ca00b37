"""The provider processes behind the relay: starting, keeping and ending them."""
