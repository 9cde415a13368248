"""What the GitHub Action does: find the base, write the reports, comment."""
