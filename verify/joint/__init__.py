"""The checks on several heads: each head by itself, and then what lies between them."""
