"""What is done with a study's saved runs."""
