"""Offline workspaces. Once a service is mocked, all that the test has not named as real is cut off.

`decision.py` says what is mocked, what is real and what is refused. The other modules carry that out.
"""
