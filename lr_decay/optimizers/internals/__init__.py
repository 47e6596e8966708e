"""All that leans on Keras's insides or differs by back end, and the saved state."""
