"""Running the real Terragrunt in a copy, with a stand-in for the engine.

Terragrunt evaluates a unit, fetches its source, generates files and runs hooks as it always does. Each time that it
would run the engine, the stand-in hands the call to us and waits. So no backend of the user's is ever reached, and the
engine still runs under the supervisor.
"""
