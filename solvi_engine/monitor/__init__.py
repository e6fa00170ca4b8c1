"""Watches a built system at work: have its inputs changed, and how often is it really wrong?"""
