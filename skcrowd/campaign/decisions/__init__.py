"""What a review reports about each record, and the audit of that."""
