"""YAML as text: parse it with positions, write it for review, and edit it in place."""
