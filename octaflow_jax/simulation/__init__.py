"""Synthetic scans with known truth, and band-free ODT from real pairs."""
