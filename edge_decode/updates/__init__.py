"""What is done to a bundle as a whole: change, verify, sign, install."""
