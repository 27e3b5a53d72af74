"""What every package needs: errors, logging, secrets and readers of users' files."""
