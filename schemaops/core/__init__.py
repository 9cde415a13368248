"""What every part shares: errors, rules, privacy, settings, paths and wording."""
