"""Arrays on their way in and out: type conversion, and exchange with other GPU libraries."""
