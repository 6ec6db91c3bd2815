"""From stored scores to rows, tables, figures and files."""
