"""What a value means, whether it comes from a file or from a query."""
