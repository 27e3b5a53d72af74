"""Code that runs in another interpreter, and so imports nothing of Memreel's."""
