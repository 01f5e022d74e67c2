"""From JSON text to a valid value: parsing, repair, and the wording of problems."""
