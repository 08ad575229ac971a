"""What the DiCE and Alibi adapters share. It imports neither host."""
