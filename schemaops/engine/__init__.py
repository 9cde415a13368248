"""Engines answer what checks ask of snapshots, reading each as few times as they can."""
