"""The user's repository: every call to git, and its files as of the work tree, index or a ref."""
