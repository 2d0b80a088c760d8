"""The types that every layer shares, and the parsing of input into them."""
