"""What a summary, a plot or a report contains. It is worked out here, and laid out by `present`."""
