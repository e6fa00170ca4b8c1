"""Who may do what, and telling other systems what happened."""
