"""What happens in a call: check the arrays, take a lane from the pool, run it."""
