"""Other people's methods, each with its paper's network and losses."""
