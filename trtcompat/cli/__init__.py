"""The `trtcompat` command: one module for each subcommand."""
