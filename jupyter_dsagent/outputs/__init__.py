"""What a run leaves behind: explanations, reports, predictions and exports."""
