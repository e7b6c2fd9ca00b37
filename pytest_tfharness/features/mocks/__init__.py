"""Mocks: answers in a provider's place, from the real provider's plans and made-up values.

The core's `offline/` decides what is mocked, and cuts the rest off. This is what then answers.
"""
