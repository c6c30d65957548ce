"""Text, tables, plots and the report. They read results and compute nothing."""
