"""What a memory has seen: its stills, their FAISS indexes, and the rules that evict them."""
