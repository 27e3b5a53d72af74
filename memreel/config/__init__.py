"""From a command's settings to built parts."""
