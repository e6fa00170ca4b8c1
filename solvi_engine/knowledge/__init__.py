"""What the systems know, from whom, and what changes when it is taken back."""
