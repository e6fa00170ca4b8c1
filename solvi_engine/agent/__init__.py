"""An agent that learns the world it acts in."""
