"""The one pass primitive: map a kernel over blocks and merge, inline, on threads or on Dask."""
