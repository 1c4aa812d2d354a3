"""Secrets in addresses, and certificates."""
