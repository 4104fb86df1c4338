"""Masks to numbers, as pure functions. `measures.measure` joins them all."""
