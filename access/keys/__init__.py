"""Applications, their keys, and who may change them."""
