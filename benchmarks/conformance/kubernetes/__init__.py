"""The kubernetes, helm and kubectl providers under the mock, against the same providers on a real API server."""
