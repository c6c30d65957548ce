"""Text to terms, and terms to a frozen design that turns a batch into a block of the model matrix."""
