"""What every tabular method shares, from reading rows to verified answers, and the two methods of the paper."""
