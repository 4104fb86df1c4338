"""Stored models, and prediction with them at any size."""
