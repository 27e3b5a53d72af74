"""Getting a model: from the Hugging Face Hub, from a local folder, or with random weights."""
