"""What every family of ops is built on. Nothing here names a family or an operand."""
