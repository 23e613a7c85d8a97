"""Answers with gaps: the forms in which a pass reads them, and the information that they lose."""
