"""One folder for each feature. A feature imports the core and never a neighbour, and the core never imports it."""
