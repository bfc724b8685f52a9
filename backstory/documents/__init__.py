"""Reading files as their readers see them, and filling a collection from a folder or an export."""
