"""Configs, the train and eval steps, the one loop that runs them, and its checkpoints."""
