"""Operating rooms, and what a task needs to drive through them."""
