"""What is predicted, how it is scored and validated, and what the user should know."""
