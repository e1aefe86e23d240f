"""The rows of docs/migration.md, the inputs that they name, and what the peers made of them."""
