"""The Arcade, the Playground and "bring your own CSV". The workbench's pages and the Space only carry them."""
