"""Texts as weights on word vectors."""
