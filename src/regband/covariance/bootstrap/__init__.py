"""The bootstrap: its units, its schemes, and the intervals that its draws give."""
