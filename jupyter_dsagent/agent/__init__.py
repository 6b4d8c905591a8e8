"""Understanding the task, spending the budget, and the staged loop."""
