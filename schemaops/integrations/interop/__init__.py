"""Import and export other tools' schemas, and list what cannot be converted."""
