"""One file a page. Each has `draw(workspace)`, and holds no SQL and no statistics."""
