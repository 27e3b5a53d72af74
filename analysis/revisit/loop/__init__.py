"""WorldAtlas: a camera travels a closed path, and poses say which frames should agree."""
