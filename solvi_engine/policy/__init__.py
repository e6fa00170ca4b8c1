"""From a written policy to conditions: its sentences, the rules that are drafted from them, and their trials."""
