"""Tests a repository with no test code: that each example applies, settles, upgrades and destroys."""
