"""Every call to git, and the cache that is kept in the git directory."""
