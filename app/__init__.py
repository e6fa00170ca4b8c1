"""The workbench: its command line, its server and its pages."""
