"""What happens in a call: check the arrays, take a runner from the pool, run it."""
