"""The studio's server, its API and its page."""
