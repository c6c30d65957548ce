"""The methods of `Fit`, by job. They check their arguments' names, and delegate."""
