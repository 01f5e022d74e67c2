"""The parts of a server. All but `settings` import the SDK."""
