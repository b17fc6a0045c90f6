"""Loading plans with the arguments of each version, and the old ways to give an engine memory."""
