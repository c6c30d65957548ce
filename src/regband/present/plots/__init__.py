"""Drawing. Every module but `contents` imports Matplotlib, and so waits until a plot is asked for."""
