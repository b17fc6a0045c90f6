"""What a module's text says: positions, scopes, types, and which branches can run."""
