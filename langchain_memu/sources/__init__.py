"""Reading files into messages and passages."""
