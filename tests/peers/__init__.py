"""What other libraries computed."""
