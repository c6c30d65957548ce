"""Frames and files, turned into a source of column batches that can be read again."""
