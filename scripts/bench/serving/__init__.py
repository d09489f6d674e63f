"""The parts of server_speed.py."""
