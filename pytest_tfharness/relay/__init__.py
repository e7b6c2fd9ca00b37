"""The relay between the engine and real providers, reattachment and crash reports."""
