"""What the likelihood tells of a link: its parameters and its information rate."""
