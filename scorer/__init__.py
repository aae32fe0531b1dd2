"""Read a submission, align it with the truth, and compute metrics and their uncertainty."""
