"""Collections of documents, which all of a tenant's users can recall from."""
