"""What the files of a project mean for each other: imports, models, helpers and shared facts."""
