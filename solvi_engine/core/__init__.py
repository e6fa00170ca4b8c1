"""Questions, catalogs, condition tables and the plan that runs them. No I/O."""
